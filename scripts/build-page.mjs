// Builds dist/page: the web page's modules, and its static files.
import { execSync } from 'node:child_process'
import { cpSync } from 'node:fs'

execSync('npx --no tsc -- -p src/gateway/page', { stdio: 'inherit' })
cpSync('src/gateway/page/static', 'dist/page', { recursive: true })
