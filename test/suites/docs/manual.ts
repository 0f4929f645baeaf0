import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { ROOT, tempDir } from '../../support/processes.ts'

export const pages = ['.', 'docs']
  .flatMap((folder) => readdirSync(join(ROOT, folder)).map((name) => join(folder, name)))
  .filter((path) => path.endsWith('.md'))
  .map((path) => ({ path, text: readFileSync(join(ROOT, path), 'utf8') }))
export const FENCE = /^```(\w*)\n(.*?)^```$/gms
const snippets = pages.flatMap(({ path, text }) =>
  [...text.matchAll(FENCE)].map(({ 1: language, 2: code, index }) => ({
    name: `${path}:${text.slice(0, index).split('\n').length}`,
    path,
    language,
    code,
  })),
)
export const inLanguage = (...languages) => snippets.filter(({ language }) => languages.includes(language))

export const fileNameOf = ({ code }) => /^\/\/ (\S+)\n/.exec(code)?.[1]
export const onPort = (code, port) => code.replace(/\b3000\b/g, port)

/** A project that has Ferrule installed, beside the libraries that the snippets name. */
export function project(t) {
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

export const withFerruleOnPath = (dir) => ({ PATH: join(dir, 'bin') + delimiter + process.env.PATH })
