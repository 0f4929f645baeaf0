import type { OAuth, OAuthOptions } from '../client/oauth/options.ts'
import { redactUrl } from '../system/network.ts'
import { chooseServers, type ServerArgs } from './choose.ts'
import { UsageError } from './exit.ts'

/** The one server that `login` or `logout` is about. It may be named with no `--server`. */
export async function chooseAccount(
  { values, positionals, command }: ServerArgs & { positionals: string[] },
  oauth: OAuthOptions,
): Promise<{ auth: OAuth; url: string | URL; shown: string }> {
  const server = [...positionals, ...(values.server ?? [])]
  const { servers } = await chooseServers({ values: { ...values, server }, command }, { oauth })
  const [entry, other] = servers.filter(({ disabled }) => !disabled)
  if (!entry || other) {
    const names = servers.map(({ name }) => name).join(', ')
    throw new UsageError(`Name one server, by its URL or its configured name${names && ` (${names})`}.`)
  }
  const target = await entry.resolve()
  if (!('url' in target)) {
    throw new UsageError(
      `"${entry.name}" is a program, and has no login. Give it credentials in the "env" of its entry.`,
    )
  }
  if (!target.auth)
    throw new UsageError(`"${entry.name}" has an Authorization header or "oauth": false, so it has no login.`)
  return { auth: target.auth as OAuth, url: target.url, shown: redactUrl(target.url) }
}
