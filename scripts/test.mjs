// Runs `node --test` through tsx on an explicit file list, since Node 20 finds no .ts files itself.
// With no argument: every *.test.ts under test/ but for test/suites/. With arguments: those folders.
import { spawnSync } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { join, sep } from 'node:path'

function testsIn(folder) {
  const files = readdirSync(folder, { recursive: true })
    .filter((file) => file.endsWith('.test.ts') && !file.startsWith(`suites${sep}`))
    .map((file) => join(folder, file))
  if (files.length > 0) return files.sort()
  console.error(`No *.test.ts files under ${folder}.`)
  process.exit(1)
}

const folders = process.argv.length > 2 ? process.argv.slice(2) : ['test']
const flags = ['--import', 'tsx', '--test', '--test-reporter=spec', '--test-concurrency=2', '--test-timeout=300000']
process.exit(spawnSync(process.execPath, [...flags, ...folders.flatMap(testsIn)], { stdio: 'inherit' }).status ?? 1)
