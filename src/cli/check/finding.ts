/** Something wrong with a server. An error breaks hosts or models today; a warning makes them work worse. */
export interface Finding {
  severity: 'error' | 'warning'
  /** A stable name for the kind of finding. */
  rule: string
  /** The tool that it is about, if it is about one. */
  tool?: string
  problem: string
  fix: string
}

const finding =
  (severity: Finding['severity']) =>
  (rule: string, problem: string, fix: string): Finding => ({ severity, rule, problem, fix })

export const error = finding('error')
export const warning = finding('warning')

/** A few of some names, for one line of text. */
export function some(names: string[]): string {
  return names.slice(0, 5).join(', ') + (names.length > 5 ? ` and ${names.length - 5} more` : '')
}
