// Runs one contender of one measure, and takes a sample whenever it is asked.
const [id, name] = process.argv.slice(2)
const ready = import(`../groups/${id.split('/')[0]}.js`).then(({ measures }) =>
  measures.find((measure) => measure.id === id).contenders[name](),
)
process.on('message', async (ms) => process.send(await (await ready)(ms)))
process.on('disconnect', () => process.exit())
