for store in sqlite postgres; do node scripts/soak/main.mjs --store "$store" --branches 100 --fault-every-ms 300; done
