node dist/cli.js sim --seeds 10000
node dist/cli.js sim --bugs
