import type { Project } from '../../api.ts'
import { button, externalLink, fill, followEnd, h } from '../dom.ts'
import { api } from '../http.ts'
import { iconButton } from '../icons.ts'
import { problem } from '../notice.ts'
import { t } from '../strings.ts'

/** The started projects, each with its log and a way to stop it. */
export class Projects {
  readonly element = h('div', { class: 'projects' })
  readonly #rows = new Map<string, (project: Project) => void>()
  readonly #past: Set<string>

  /** Those of `projects` that ended before the page was opened are left out. */
  constructor(projects: Project[]) {
    this.#past = new Set(projects.filter(({ state }) => state !== 'running').map(({ processId }) => processId))
  }

  update(projects: Project[]): void {
    for (const project of projects) {
      if (this.#past.has(project.processId)) continue
      if (!this.#rows.has(project.processId)) this.#rows.set(project.processId, this.#addRow(project))
      this.#rows.get(project.processId)?.(project)
    }
  }

  /** Returns what brings the row up to date. */
  #addRow({ processId, path, command }: Project): (project: Project) => void {
    const fail = (error: unknown): void => fill(log, problem(error))
    const readLog = async (): Promise<void> => {
      if (!details.open) return
      const { text } = await api<{ text: string }>('GET', `projects/${processId}/logs`)
      // Drawing the same text again would drop the reader's selection.
      if (text !== log.textContent) fill(log, text || t.noOutput)
    }
    const status = h('span', { class: 'note' })
    const address = h('span', { class: 'gist' })
    const log = h('pre')
    const scroller = h('div', { class: 'log', role: 'region', 'aria-label': t.logs, tabindex: 0 }, log)
    const summary = h('summary', { title: path }, h('span', { class: 'dot' }), h('b', {}, command), address, status)
    const details = h('details', { toggle: () => readLog().catch(fail) }, summary, scroller)
    const stop = button(t.stop, () => api<Project>('POST', `projects/${processId}/stop`).then(draw, fail), {
      class: 'button small',
    })
    const dismiss = iconButton('cross', t.dismiss, () => row.remove())
    const row = h('section', { class: 'project', 'aria-label': command }, details, stop, dismiss)
    const draw = ({ state, exitCode, url = '' }: Project): void => {
      row.dataset.state = state
      fill(status, t.project[state], exitCode !== undefined && ` (${exitCode})`)
      const live = state === 'running' ? url : ''
      if (live !== address.textContent) fill(address, externalLink(live))
      stop.hidden = state !== 'running'
      dismiss.hidden = !stop.hidden
      readLog().catch(fail)
    }
    followEnd(scroller, log)
    this.element.append(row)
    return draw
  }
}
