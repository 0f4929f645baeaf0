import { figure, label } from './format.js'

const PANEL = { width: 440, name: 130, bar: 240, row: 18, heading: 46 }
const COLOURS = { ferrule: '#0b62d6', floor: '#c9ced6' }

/** An SVG with a panel of bars for each measure, two to a row. Each panel has a scale of its own, from zero. */
export function chart(rows) {
  const panels = []
  let top = 8
  for (let index = 0; index < rows.length; index += 2) {
    const pair = rows.slice(index, index + 2)
    for (const [column, row] of pair.entries()) {
      panels.push(`<g transform="translate(${16 + column * PANEL.width} ${top})">\n${panel(row)}\n</g>`)
    }
    top += PANEL.heading + PANEL.row * Math.max(...pair.map(({ results }) => results.length)) + 8
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${2 * PANEL.width + 32} ${top + 8}" font-family="system-ui, sans-serif" font-size="12" fill="#1f2328">`,
    '<title>Ferrule beside its peers and the floor</title>',
    '<rect width="100%" height="100%" rx="8" fill="#fff"/>',
    ...panels,
    '</svg>\n',
  ].join('\n')
}

function panel({ title, unit, results, references = [], advantage }) {
  const bars = results.filter(({ error }) => !error).sort((a, b) => 1 - advantage(a.value, b.value))
  const longest = Math.max(...bars.map(({ value }) => value))
  const drawn = bars.map(({ name, value }, index) => {
    const y = PANEL.heading + index * PANEL.row
    const width = Math.max(1, Math.round((value / longest) * PANEL.bar))
    const colour = COLOURS[references.includes(name) ? 'floor' : name] ?? '#7d8794'
    return [
      `<text x="${PANEL.name - 8}" y="${y + 11}" text-anchor="end">${label(name)}</text>`,
      `<rect x="${PANEL.name}" y="${y}" width="${width}" height="13" rx="2" fill="${colour}"/>`,
      `<text x="${PANEL.name + width + 6}" y="${y + 11}">${figure(value)}</text>`,
    ].join('')
  })
  return [
    `<text y="20" font-size="14" font-weight="600">${title}</text>`,
    `<text y="36" fill="#59636e">${unit}, ${advantage(2, 1) > 1 ? 'more' : 'less'} is better</text>`,
    ...drawn,
  ].join('\n')
}
