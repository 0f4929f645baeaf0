import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { mkdirSync, writeFileSync } from 'node:fs'
import { devNull } from 'node:os'
import { dirname, join } from 'node:path'
import { connect } from 'ferrule/client'
import { workspaceServer } from 'ferrule/workspace'
import { tempDir } from '../support/processes.ts'

export function writeFiles(root, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true })
    writeFileSync(join(root, name), content as any)
  }
  return root
}

/** A client of a workspace with every tool, in a new folder that holds `files`. */
export async function workspace(t, files = {}, options = {}) {
  const root = writeFiles(tempDir(t), files)
  const server = workspaceServer({ roots: [root], allow: ['write', 'run'], ...options })
  const client = await connect({ server })
  t.after(async () => {
    await client.close()
    await server.close()
  })
  const expect =
    (isError) =>
    async (name, args = {}, callOptions = {}) => {
      const result: any = await client.callTool(name, args, callOptions)
      assert.equal(Boolean(result.isError), isError, `${name} ${JSON.stringify(args)}: ${result.content[0].text}`)
      return result.content[0].text
    }
  /** `call` gives the text of a call that must succeed, and `fail` of one that must not. */
  return { root, server, client, call: expect(false), fail: expect(true) }
}

/** Git, with none of the developer's settings. */
export function git(cwd, ...args) {
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: devNull, GIT_CONFIG_NOSYSTEM: '1' }
  const settings = ['user.name=Test', 'user.email=test@example.com', 'init.defaultBranch=main', 'core.ignoreCase=false']
  const options = settings.flatMap((setting) => ['-c', setting])
  return execFileSync('git', [...options, ...args], { cwd, env, encoding: 'utf8', stdio: 'pipe' })
}

export function commitAll(root) {
  git(root, 'init')
  git(root, 'add', '--all', '--force')
  git(root, 'commit', '-m', 'Start')
}

/** The lines of a result, less its notes. */
export const rows = (text) => text.split('\n').filter((line) => !/^(\[.* .*\]$|No files match)/.test(line))
