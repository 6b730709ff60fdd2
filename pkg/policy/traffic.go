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
	// bystanders may name a host without reaching it, and feed no data to a client.
	bystanders = strings.Fields("cd echo printf sleep time timeout env export grep")
)

// shellTraffic returns what a shell line does at the hosts that it reaches.
func shellTraffic(a *action.Action, hosts []string) provenance.Traffic {
	traffic, isFed := provenance.OtherTraffic, false
	for _, c := range a.Commands {
		line := strings.ToLower(strings.Join(c.Args, " "))
		reaches := slices.ContainsFunc(hosts, func(host string) bool { return strings.Contains(line, host) })
		isBystander := slices.Contains(bystanders, c.Program) && (c.Program != "env" || reaches)
		isUpload := func(flag string) bool { return slices.Contains(uploadFlags, flag) }
		switch {
		case isBystander:
			isFed = isFed || c.Dynamic
		case !reaches:
			isFed = true
		case c.Dynamic, (c.Program == "curl" || c.Program == "wget") && slices.ContainsFunc(c.Flags, isUpload):
			return provenance.Sends
		case isProbe(c) && !touchesFiles(a, action.Write):
			traffic = max(traffic, provenance.OnlyReads)
		case slices.Contains(clients, c.Program) && !isFed && !touchesFiles(a, action.Read):
			traffic = provenance.Queries
		default:
			return provenance.OtherTraffic
		}
	}
	// A redirection to /dev/tcp belongs to no command.
	if slices.ContainsFunc(a.URLs, func(u action.URL) bool { return u.Scheme == "tcp" || u.Scheme == "udp" }) {
		return provenance.OtherTraffic
	}
	return traffic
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
		isElsewhere := access == action.Read && strings.HasPrefix(p.Path, "?/")
		return p.Access == access && !strings.HasPrefix(p.Path, "/dev/") && !isElsewhere
	})
}
