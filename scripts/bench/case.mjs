// One measurement in a process of its own: node case.mjs MODULE FUNCTION DB
const [module, name, db] = process.argv.slice(2);
const measured = await (await import(`./${module}.mjs`))[name](db);
console.log(JSON.stringify({ ...measured, peakMegabytes: process.resourceUsage().maxRSS / 1024 }));
process.exit();
