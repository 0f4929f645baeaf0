// Builds dist/: the library and the command, then the web page.
import { execSync } from 'node:child_process'
import { chmodSync, rmSync } from 'node:fs'

rmSync('dist', { recursive: true, force: true })
execSync('tsc -p .', { stdio: 'inherit' })
chmodSync('dist/cli/main.js', 0o755)
await import('./build-page.mjs')
