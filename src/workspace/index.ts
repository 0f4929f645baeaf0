export { needOf } from './catalog.ts'
export { type WorkspaceServer, workspaceServer } from './server.ts'
export type { Need, Preview, ProjectInfo, WorkspaceOptions } from './types.ts'
