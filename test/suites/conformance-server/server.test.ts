import assert from 'node:assert/strict'
import { test } from 'node:test'
import { problems, runServerConformance, serverScenarios } from '../../support/conformance.ts'
import { script, start, until } from '../../support/processes.ts'

for (const [revision, count] of [
  ['2025-11-25', 30],
  ['2026-07-28', 37],
]) {
  test(`every server scenario of ${revision} passes, with no warning`, async (t) => {
    const server = start(t, script('test/conformance/server.ts', '0'))
    const [url] = await until(() => /http:\S+/.exec(server.stderr))
    const results = await runServerConformance(t, url, revision)
    const { required, unscored } = serverScenarios(revision)
    assert.equal(required.length, count)
    for (const scenario of [...required, ...unscored]) {
      await t.test(scenario, () => {
        const checks = results.get(scenario) ?? []
        assert.notEqual(checks.length, 0)
        assert.deepEqual(problems(checks), [])
        for (const { id, status } of checks) if (status === 'SKIPPED') t.diagnostic(`skipped by the suite: ${id}`)
      })
    }
  })
}
