# The main job, as a newcomer runs it.
npm start
node dist/cli.js check
