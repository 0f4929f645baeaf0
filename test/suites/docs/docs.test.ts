// Every snippet in the manual is type-checked, run or parsed, and every link leads somewhere. Needs a built dist/.
import assert from 'node:assert/strict'
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { delimiter, dirname, join } from 'node:path'
import { test } from 'node:test'
import { freePort, ROOT, run, tempDir } from '../../support/processes.ts'

const pages = ['.', 'docs']
  .flatMap((folder) => readdirSync(join(ROOT, folder)).map((name) => join(folder, name)))
  .filter((path) => path.endsWith('.md'))
  .map((path) => ({ path, text: readFileSync(join(ROOT, path), 'utf8') }))
const FENCE = /^```(\w*)\n(.*?)^```$/gms
const snippets = pages.flatMap(({ path, text }) =>
  [...text.matchAll(FENCE)].map(({ 1: language, 2: code, index }) => ({
    name: `${path}:${text.slice(0, index).split('\n').length}`,
    path,
    language,
    code,
  })),
)
const inLanguage = (...languages) => snippets.filter(({ language }) => languages.includes(language))

const fileNameOf = ({ code }) => /^\/\/ (\S+)\n/.exec(code)?.[1]
const onFreePort = async (code) => code.replace(/\b3000\b/g, await freePort())

/** A project that has Ferrule installed, beside the libraries that the snippets name. */
function project(t) {
  const dir = tempDir(t)
  mkdirSync(join(dir, 'node_modules'))
  mkdirSync(join(dir, 'bin'))
  for (const name of readdirSync(join(ROOT, 'node_modules'))) {
    symlinkSync(join(ROOT, 'node_modules', name), join(dir, 'node_modules', name))
  }
  symlinkSync(ROOT, join(dir, 'node_modules/ferrule'))
  symlinkSync(join(ROOT, 'dist/cli/main.js'), join(dir, 'bin/ferrule'))
  writeFileSync(join(dir, 'package.json'), '{ "name": "scratch", "type": "module" }\n')
  cpSync(join(ROOT, 'examples'), join(dir, 'examples'), { recursive: true })
  return dir
}

test('the TypeScript snippets and the examples type-check against the built package', async (t) => {
  const dir = project(t)
  const typed = inLanguage('ts')
  assert.notEqual(typed.length, 0)
  for (const { name, code } of typed) writeFileSync(join(dir, `${name.replace(/\W/g, '_')}.ts`), `${code}export {}\n`)
  const compilerOptions = {
    strict: true,
    noEmit: true,
    module: 'nodenext',
    target: 'esnext',
    types: ['node'],
    skipLibCheck: true,
    allowImportingTsExtensions: true,
  }
  writeFileSync(join(dir, 'tsconfig.json'), JSON.stringify({ compilerOptions }))
  const { code, stdout } = await run(t, { command: join(ROOT, 'node_modules/.bin/tsc') }, { cwd: dir })
  assert.equal(code, 0, stdout)
})

for (const { name, path, code } of inLanguage('sh')) {
  test(`${name} runs`, async (t) => {
    const cwd = project(t)
    for (const file of inLanguage('js').filter((snippet) => snippet.path === path)) {
      writeFileSync(join(cwd, fileNameOf(file)), file.code)
    }
    const env = { PATH: join(cwd, 'bin') + delimiter + process.env.PATH }
    const result = await run(
      t,
      { command: 'bash', args: ['-e', '-o', 'pipefail', '-c', await onFreePort(code)] },
      { cwd, env },
    )
    assert.equal(result.code, 0, result.stdout + result.stderr)
  })
}

test('each JavaScript snippet is a file that a shell snippet on its page runs', () => {
  for (const file of inLanguage('js')) {
    const commands = inLanguage('sh').filter(({ path }) => path === file.path)
    assert.ok(
      commands.some(({ code }) => code.includes(`node ${fileNameOf(file)}`)),
      file.name,
    )
  }
})

test('the commands and options in transcripts exist', async (t) => {
  const uses = inLanguage('console').flatMap(({ code }) => [...code.matchAll(/^\$ .*?\bferrule (\w+)(.*)/gm)])
  assert.notEqual(uses.length, 0)
  for (const command of new Set(uses.map(([, command]) => command))) {
    const help = await run(t, { command: join(ROOT, 'dist/cli/main.js'), args: [command, '--help'] })
    assert.equal(help.code, 0, help.stderr)
    for (const [line, , rest] of uses.filter((use) => use[1] === command)) {
      for (const [option] of rest.split(/ -- | # /)[0].matchAll(/(?<= )--[a-z-]+/g)) {
        assert.match(help.stdout, new RegExp(`${option}\\b`), line)
      }
    }
  }
})

test('the JSON snippets parse', () => {
  for (const { name, code } of inLanguage('json')) assert.doesNotThrow(() => JSON.parse(code), name)
})

test('every link within the project leads to a file, and to a heading in it', () => {
  const anchors = (text) =>
    [...text.matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\p{L}\p{N} _-]/gu, '')
        .replaceAll(' ', '-'),
    )
  const broken = pages.flatMap(({ path, text }) =>
    [...text.replace(FENCE, '').matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? join(ROOT, dirname(path), file) : join(ROOT, path)
      const found = existsSync(target) && (!anchor || anchors(readFileSync(target, 'utf8')).includes(anchor))
      return found ? [] : `${path}: ${link}`
    }),
  )
  assert.deepEqual(broken, [])
})
