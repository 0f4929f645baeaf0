// Calls the protected server once stdin ends, so that a test can release several processes at once.
import { text } from 'node:stream/consumers'
import { connect, oauth } from 'ferrule/client'
import { browser } from './provider.ts'

const [url, directory] = process.argv.slice(2)
console.log('ready')
await text(process.stdin)
const client = await connect({ url, auth: oauth({ directory, open: browser }) })
console.log((await client.callTool('hello')).content[0].text)
await client.close()
