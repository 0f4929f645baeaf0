import { codeBlock } from '../code.ts'
import { type Child, externalLink, h } from '../dom.ts'
import { type Align, type Block, type ListItem, MarkdownStream } from './blocks.ts'
import type { Inline } from './inline.ts'

/** Markdown on the page, which can grow. Finished blocks are never drawn again, so a selection in them survives. */
export class MarkdownView {
  readonly element = h('div', { class: 'markdown' })
  readonly #stream = new MarkdownStream()
  #open: HTMLElement[] = []

  append(text: string): void {
    const { settled, open } = this.#stream.push(text)
    for (const element of this.#open) element.remove()
    this.#open = open.map(renderBlock)
    for (const element of [...settled.map(renderBlock), ...this.#open]) this.element.append(element)
  }
}

export function markdown(text: string): HTMLElement {
  const view = new MarkdownView()
  view.append(text)
  return view.element
}

function renderBlock(block: Block): HTMLElement {
  switch (block.type) {
    case 'paragraph':
      return h('p', { dir: 'auto' }, block.content.map(renderInline))
    case 'heading':
      // The page's own headings are the first two levels.
      return h(block.level < 3 ? 'h3' : 'h4', { dir: 'auto' }, block.content.map(renderInline))
    case 'code':
      return codeBlock(block.text, block.language)
    case 'quote':
      return h('blockquote', {}, block.blocks.map(renderBlock))
    case 'list':
      return h(block.start === undefined ? 'ul' : 'ol', { start: block.start }, block.items.map(renderItem))
    case 'table': {
      const head = h('thead', {}, renderRow('th', block.head, block.align))
      const rows = block.rows.map((row) => renderRow('td', row, block.align))
      return h('div', { class: 'table', tabindex: 0 }, h('table', {}, head, h('tbody', {}, rows)))
    }
    case 'rule':
      return h('hr')
  }
}

function renderItem({ checked, blocks }: ListItem): HTMLElement {
  if (checked === undefined) return h('li', {}, blocks.map(renderBlock))
  const box = h('input', { type: 'checkbox', checked, disabled: true })
  return h('li', { class: 'task' }, h('label', {}, box, h('div', {}, blocks.map(renderBlock))))
}

function renderRow(tag: 'th' | 'td', cells: Inline[][], align: Align[]): HTMLElement {
  const drawn = cells.map((cell, column) => h(tag, { class: align[column] }, cell.map(renderInline)))
  return h('tr', {}, drawn)
}

function renderInline(part: Inline): Child {
  if (typeof part === 'string') return part
  if (part.type === 'code') return h('code', {}, part.text)
  const children = part.children.map(renderInline)
  return part.type === 'link' ? externalLink(part.href, children) : h(part.type, {}, children)
}
