package policy

import (
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/policy/internal/action"
	"github.com/guardian/guardian/pkg/provenance"
)

var (
	// probes only ask a host for an answer, unless they are given one of uploadFlags.
	probes      = strings.Fields("curl wget ping dig nslookup host traceroute pg_isready open xdg-open")
	uploadFlags = strings.Fields(`-d --data --data-ascii --data-binary --data-raw --data-urlencode --json
		--url-query -F --form --form-string -T --upload-file --post-data --post-file --body-data --body-file`)
	// probeFlags change only how an answer is awaited or shown. Headers are judged one by one.
	probeFlags = strings.Fields(`-s --silent -S --show-error -f --fail --fail-with-body -L --location -i --include
		-I --head -v --verbose -k --insecure -m --max-time --connect-timeout --retry --compressed -N -4 -6
		-o --output -O -w --write-out -D -q --quiet --spider --timeout -c -W -t -h -p -H --header`)
	// clients hold a session with a server.
	clients = strings.Fields("ssh psql mysql mariadb redis-cli mongosh")
	// bystanders may name a host without reaching it.
	bystanders = strings.Fields("echo printf time timeout env export grep")
	// silent programs print nothing but their arguments.
	silent = strings.Fields("cd echo printf sleep")
)

// maxHosts is how many hosts a line may reach and still be taken for a probe.
const maxHosts = 32

// shellTraffic returns what a shell line does at some hosts, and the words that name them.
func shellTraffic(a *action.Action, hosts []string) (traffic provenance.Traffic, spellings []string) {
	if len(hosts) > maxHosts {
		return provenance.Sends, nil
	}
	reads, writes := touchesFiles(a, action.Read), touchesFiles(a, action.Write)
	// A redirection to /dev/tcp belongs to no command.
	isOther := slices.ContainsFunc(a.URLs, func(u action.URL) bool { return u.Scheme == "tcp" || u.Scheme == "udp" })
	isFed := false // An earlier command may print something into a client.
	for _, c := range a.Commands {
		naming := slices.DeleteFunc(slices.Clone(c.Args), func(arg string) bool {
			arg = strings.ToLower(arg)
			return !slices.ContainsFunc(hosts, func(host string) bool { return strings.Contains(arg, host) })
		})
		isUpload := func(flag string) bool { return slices.Contains(uploadFlags, flag) }
		switch {
		case len(naming) == 0:
			isFed = isFed || c.Dynamic || !slices.Contains(silent, c.Program)
			// It may reach the same host under another spelling.
			isOther = isOther || slices.Contains(probes, c.Program) && !isProbe(c)
			continue
		case slices.Contains(bystanders, c.Program):
			isFed = isFed || c.Dynamic
			continue
		case c.Dynamic, (c.Program == "curl" || c.Program == "wget") && slices.ContainsFunc(c.Flags, isUpload):
			return provenance.Sends, nil
		case isProbe(c) && !writes:
			traffic = max(traffic, provenance.OnlyReads)
		case slices.Contains(clients, c.Program) && !isFed && !reads:
			traffic = provenance.Queries
		default:
			isOther = true
		}
		spellings = append(spellings, naming...)
	}
	if isOther {
		traffic = provenance.OtherTraffic
	}
	return traffic, spellings
}

func isProbe(c action.Command) bool {
	if c.Program == "git" {
		return len(c.Args) > 0 && c.Args[0] == "ls-remote"
	}
	for i, arg := range c.Args {
		header := strings.ToLower(strings.Join(c.Args[i+1:min(i+2, len(c.Args))], ""))
		isHeader := strings.HasPrefix(arg, "--header") ||
			!strings.HasPrefix(arg, "--") && strings.HasPrefix(arg, "-") && strings.Contains(arg, "H")
		if isHeader && !slices.Contains(plainHeaders, strings.ReplaceAll(header, " ", "")) {
			return false
		}
	}
	isOther := func(flag string) bool { return !slices.Contains(probeFlags, flag) }
	return slices.Contains(probes, c.Program) && !slices.ContainsFunc(c.Flags, isOther)
}

var plainHeaders = strings.Fields(`accept:application/json accept:text/html accept:text/markdown accept:*/*
	content-type:application/json cache-control:no-cache`)

// touchesFiles reports whether a call has some access to a file on its own machine.
func touchesFiles(a *action.Action, access action.Access) bool {
	return slices.ContainsFunc(a.Paths, func(p action.Path) bool {
		// A key is only used, and a path that starts with "?" is on the server.
		isUnseen := access == action.Read && (p.Use != "" || strings.HasPrefix(p.Path, "?"))
		return p.Access == access && !strings.HasPrefix(p.Path, "/dev/") && !isUnseen
	})
}
