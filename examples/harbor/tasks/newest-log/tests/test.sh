#!/bin/bash
if [ "$(cat answer.txt)" = kestrel.log ]; then reward=1; else reward=0; echo "answer.txt does not name the newest log"; fi
echo $reward > /logs/verifier/reward.txt
