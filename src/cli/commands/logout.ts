import { chooseAccount } from '../account.ts'
import { parse } from '../args.ts'
import { SERVER_OPTIONS } from '../choose.ts'
import { EXIT } from '../exit.ts'
import { print } from '../output.ts'

export const help = `Usage: ferrule logout [NAME|URL] [OPTIONS]

Forgets a server's login, and asks its authorization server to revoke the tokens.

Options:
  -s, --server NAME|URL    Another way to name the server
      --config FILE        The file in which NAME is configured`

export async function run(args: string[]): Promise<number> {
  const { server, config } = SERVER_OPTIONS
  const { auth, url, shown } = await chooseAccount(parse(args, { server, config }, 1), {})
  print((await auth.logout(url)) ? `Logged out of ${shown}.` : `There was no login for ${shown}.`)
  return EXIT.ok
}
