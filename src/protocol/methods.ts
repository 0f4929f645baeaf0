import type { Era } from './revisions.ts'

export interface MethodTraits {
  /** The one era that has the method; absent when both do. */
  era?: Era
  /** A modern result carries `ttlMs` and `cacheScope`. */
  cacheable?: true
  /** The string parameter that says what the request is about, mirrored in the `Mcp-Name` header. */
  nameField?: 'name' | 'uri' | 'taskId'
  /** The server may ask the client questions before it answers. */
  mayAsk?: true
  /** The member of the result that holds a page of the list. */
  listField?: 'tools' | 'prompts' | 'resources' | 'resourceTemplates'
}

/** What the specification says of each request that a client sends. */
export const METHODS: ReadonlyMap<string, MethodTraits> = new Map<string, MethodTraits>([
  ['initialize', { era: 'legacy' }],
  ['ping', { era: 'legacy' }],
  ['logging/setLevel', { era: 'legacy' }],
  ['resources/subscribe', { era: 'legacy' }],
  ['resources/unsubscribe', { era: 'legacy' }],
  ['server/discover', { era: 'modern', cacheable: true }],
  ['subscriptions/listen', { era: 'modern' }],
  ['tasks/get', { era: 'modern', nameField: 'taskId' }],
  ['tasks/update', { era: 'modern', nameField: 'taskId' }],
  ['tasks/cancel', { era: 'modern', nameField: 'taskId' }],
  ['tools/list', { cacheable: true, listField: 'tools' }],
  ['tools/call', { nameField: 'name', mayAsk: true }],
  ['prompts/list', { cacheable: true, listField: 'prompts' }],
  ['prompts/get', { nameField: 'name', mayAsk: true }],
  ['resources/list', { cacheable: true, listField: 'resources' }],
  ['resources/templates/list', { cacheable: true, listField: 'resourceTemplates' }],
  ['resources/read', { cacheable: true, nameField: 'uri', mayAsk: true }],
  ['completion/complete', {}],
])
