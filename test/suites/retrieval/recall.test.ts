import assert from 'node:assert/strict'
import { test } from 'node:test'
import { ToolIndex } from 'ferrule/hub'
import { figures, loadSet, recall } from './sets.ts'

for (const [name, least] of Object.entries({ bfcl: 88, toole: 65 })) {
  test(`recall@5 on ${name} is at least ${least}, also on the half that set no weights`, (t) => {
    const { tools, queries } = loadSet(name)
    const index = new ToolIndex(tools)
    const [tuning, heldOut] = [0, 1].map((half) => queries.filter((_, at) => at % 2 === half))
    for (const [part, some] of Object.entries({ all: queries, tuning, 'held out': heldOut })) {
      t.diagnostic(`${name}, ${part}: recall@1/5/10 ${figures(index, some)}`)
      assert.ok(recall(index, some, 5) >= least, part)
    }
  })
}
