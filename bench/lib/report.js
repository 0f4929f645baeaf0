// Judged measures as text for the terminal, and as the tables and chart of docs/performance.md.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { availableParallelism, cpus } from 'node:os'
import { chart } from './chart.js'
import { figure, label } from './format.js'
import { inBench } from './processes.js'

const times = (ratio) => (Number.isFinite(ratio) ? `${ratio.toFixed(ratio < 10 ? 2 : 0)}×` : '')
const share = (ratio) => (Number.isFinite(ratio) ? `${Math.round(ratio * 100)}%` : '')

export function toText({ id, title, unit, results, peer, toPeer, toFloor, target, verdict }) {
  const lines = results.map(({ name, value, samples, error }) => {
    if (error) return `  ${label(name).padEnd(22)} failed: ${error}`
    const range = samples.length > 1 ? `  (${figure(Math.min(...samples))} to ${figure(Math.max(...samples))})` : ''
    return `  ${label(name).padEnd(22)}${figure(value).padStart(12)}${range}`
  })
  const summary = [
    times(toPeer) && `${times(toPeer)} ${label(peer.name)}`,
    share(toFloor) && `${share(toFloor)} of the floor`,
    target && `${verdict.toUpperCase()}: ${target.text}`,
  ]
  return [`${id}: ${title} (${unit})`, ...lines, `  ${summary.filter(Boolean).join('; ')}\n`].join('\n')
}

export function tally(rows) {
  const judged = rows.filter(({ target }) => target)
  const ids = (wanted) => rows.filter(({ verdict }) => verdict === wanted).map(({ id }) => id)
  const others = ['missed', 'failed'].flatMap((verdict) =>
    ids(verdict).length ? `\n${verdict}: ${ids(verdict).join(' ')}` : [],
  )
  return `${ids('holds').length} of ${judged.length} targets hold.${others.join('')}`
}

const COLUMNS = {
  Measure: ({ title, unit }) => `${title} (${unit})`,
  Ferrule: ({ ferrule }) => figure(ferrule),
  Floor: ({ floor }) => figure(floor),
  'Best peer': ({ peer }) => (peer ? `${figure(peer.value)} ${label(peer.name)}` : ''),
  'To peer': ({ toPeer }) => times(toPeer),
  'To floor': ({ toFloor }) => share(toFloor),
  Target: ({ target, verdict }) =>
    target ? `${verdict === 'holds' ? verdict : `**${verdict}**`}: ${target.text}` : '',
  Others: ({ results, peer }) =>
    results
      .filter(({ name, error }) => error || !['ferrule', 'floor', peer?.name].includes(name))
      .map(({ name, value, error }) => `${label(name)}: ${error ? 'failed' : figure(value)}`)
      .join('; '),
}

function toTable(rows) {
  const columns = Object.entries(COLUMNS).filter(([, cell]) => rows.some(cell))
  const lines = [
    columns.map(([heading]) => heading),
    columns.map(() => '---'),
    ...rows.map((row) => columns.map(([, cell]) => cell(row))),
  ]
  return lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n')
}

function versions() {
  const read = (path) => JSON.parse(readFileSync(inBench(`${path}/package.json`), 'utf8'))
  return Object.keys(read('.').dependencies)
    .map((name) => `\`${name}\` ${read(`node_modules/${name}`).version}`)
    .join(', ')
}

export function writeDocs(rows, docs = inBench('../docs')) {
  const groups = [...new Set(rows.map(({ group }) => group))]
  const figures = [
    `Measured on Node ${process.versions.node}, ${process.platform}, ${availableParallelism()} cores of ${cpus()[0].model}. ${tally(rows).split('\n')[0]}`,
    '![Ferrule beside its peers and the floor, in the main measures](images/performance.svg)',
    ...groups.flatMap((name) => [`### ${name}`, toTable(rows.filter(({ group }) => group === name))]),
    `Versions: ${versions()}.`,
  ]
  const page = readFileSync(`${docs}/performance.md`, 'utf8')
  const between = /(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)/s
  if (!between.test(page)) throw new Error('docs/performance.md has lost its "<!-- figures -->" marks')
  writeFileSync(
    `${docs}/performance.md`,
    page.replace(between, () => `${figures.join('\n\n')}\n`),
  )
  mkdirSync(`${docs}/images`, { recursive: true })
  writeFileSync(`${docs}/images/performance.svg`, chart(rows.filter(({ headline }) => headline)))
}
