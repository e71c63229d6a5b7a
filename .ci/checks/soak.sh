for store in sqlite postgres; do
  node scripts/soak/main.mjs --store "$store" --branches 100 --trials 20 --threads 3 --fault-every-ms 700
done
