import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { ROOT } from '../../support/processes.ts'

/** The tools and labelled queries of a public benchmark. */
export function loadSet(name) {
  const read = (file) => readFileSync(join(ROOT, '../shared/data/tool-retrieval', name, file), 'utf8')
  const queries = read('queries.jsonl').trim().split('\n')
  return { tools: JSON.parse(read('tools.json')), queries: queries.map((line) => JSON.parse(line)) }
}

/** The share of a query's gold tools among the first `k` results, averaged over queries, in percent. */
export function recall(index, queries, k) {
  const shares = queries.map(({ query, tools }) => {
    const found = index.search(query, k).map(({ name }) => name)
    return tools.filter((name) => found.includes(name)).length / tools.length
  })
  return (100 * shares.reduce((sum, share) => sum + share, 0)) / queries.length
}

/** Recall at 1, 5 and 10, as text. */
export const figures = (index, queries) => [1, 5, 10].map((k) => recall(index, queries, k).toFixed(1)).join(' / ')
