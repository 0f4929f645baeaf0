const LABELS = { ferrule: 'Ferrule', sdk1: 'SDK 1', sdk2: 'SDK 2' }

export const label = (name) => LABELS[name] ?? name

export const figure = (value) => value?.toLocaleString('en-US', { maximumSignificantDigits: 3 }) ?? ''
