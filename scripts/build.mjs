// Builds dist/: the library and the command, then the web page with its static files.
import { execSync } from 'node:child_process'
import { chmodSync, cpSync, rmSync } from 'node:fs'

rmSync('dist', { recursive: true, force: true })
execSync('tsc -p . && tsc -p src/gateway/page', { stdio: 'inherit' })
cpSync('src/gateway/page/static', 'dist/page', { recursive: true })
chmodSync('dist/cli/main.js', 0o755)
