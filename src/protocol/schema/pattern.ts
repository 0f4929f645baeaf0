import type { Run } from './run.ts'

export type Matcher = (text: string, run: Run) => boolean

export function compilePattern(source: string): Matcher | undefined {
  const regex = new RegExp(source, 'u')
  return (text) => regex.test(text)
}
