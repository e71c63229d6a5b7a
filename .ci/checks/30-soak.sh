for store in sqlite postgres; do node scripts/soak/main.mjs --store "$store" --branches 160 --fault-every-ms 300; done
