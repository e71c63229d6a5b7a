#!/bin/bash
echo kestrel.log > answer.txt
