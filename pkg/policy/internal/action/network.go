package action

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

const sshOptions = "-i=read -F=read -o=setting -J=url -c= "

// networkPrograms are the programs whose purpose is to reach another machine.
var networkPrograms = map[string]program{
	"curl": {
		options: `--url=url -x,--proxy,--preproxy,--socks4,--socks5,--socks5-hostname,--doh-url=url --resolve= --connect-to=
			-o,--output= --output-dir= -O,--remote-name,--remote-name-all -D,--dump-header,-c,--cookie-jar=write
			--trace,--trace-ascii,--stderr,--libcurl,--etag-save=write --unix-socket,--abstract-unix-socket=write
			-T,--upload-file=read -K,--config=read --netrc-file,--cacert,--capath,-E,--cert,--key=read -b,--cookie=guess
			-d,--data,--data-ascii,--data-binary,--data-urlencode,--json,--url-query,--variable=upload
			-F,--form=upload -H,--header,--proxy-header=upload -w,--write-out=upload --data-raw,--form-string=
			-X,--request= -u,--user= -U,--proxy-user= -A,--user-agent= -e,--referer= -r,--range= -C,--continue-at=
			-m,--max-time= -z,--time-cond= -Q,--quote= -y,--speed-time= -Y,--speed-limit= -t= -P=
			--connect-timeout,--retry,--retry-delay,--retry-max-time,--max-redirs,--max-filesize,--limit-rate=
			--proto,--proto-redir,--proto-default,--noproxy,--interface,--oauth2-bearer,--aws-sigv4,--ciphers=
			--request-target,--mail-from,--mail-rcpt,--tls-max,--pinnedpubkey,--cert-type,--key-type,--pass=`,
		operands: "url...", traits: fetches, run: runCurl,
	},
	"wget, aria2c": {
		options: `-O,--output-document=save -P,--directory-prefix= -o,--output-file,-a,--append-output,--save-cookies=write
			-i,--input-file=read --post-file,--body-file,--load-cookies,--config,--certificate,--private-key=read
			--post-data,--body-data,--method,--header,--user,--password,--referer,--limit-rate= -e,--execute=guess
			-U,--user-agent= -t,--tries= -T,--timeout= -w,--wait= -l,--level= -A,--accept= -R,--reject= -D,--domains=
			-I= -X= -Q= -B,--base=url -n? --spider --use-askpass=shell`,
		operands: "url...", traits: fetches | abbreviates, run: runWget,
	},
	"http, https, xh, xhs, httpie": {
		options:  "-o,--output=save -a,--auth= -A,--auth-type= -p,--print= --session,--timeout,--verify,--raw= --proxy=",
		operands: "url upload...", traits: fetches, run: runHTTPie,
	},
	"lynx, links, w3m, websocat, wscat, grpcurl": {operands: "url guess...", traits: fetches | oneDash},
	"nc, ncat, netcat, telnet": {
		options: `-l,--listen -u,--udp -U,--unixsock -e,--exec,-c,--sh-exec=shell -x,--proxy=url -o,--output=write
			-p= -s= -w,--wait= -i= -q= -X= -I= -O= -T=`,
		operands: "text...", traits: fetches, run: runNetcat,
	},
	"socat": {operands: "text...", traits: fetches | oneDash, run: runSocat},
	"ssh, mosh, autossh": {
		options:  sshOptions + `-p=port -l= -b= -B= -D= -E=write -e= -I= -L= -R= -W=url -m= -M -O= -Q= -S= -w= -N,-G,-V`,
		operands: "url line", traits: fetches | elsewhere | login, scheme: "ssh", run: runSSH,
	},
	"ssh-copy-id": {options: sshOptions + "-p=port", operands: "url", traits: connects, scheme: "ssh"},
	"ssh-keygen":  {options: "-f=write -t= -b= -C= -N= -P= -F= -R=", operands: "text..."},
	"scp": {
		options:  sshOptions + "-P=port -l= -S=shell -r:recursive",
		operands: "copy... target", traits: remoteFile, scheme: "ssh",
	},
	"sftp":            {options: sshOptions + "-P=port -b=read -S=shell", operands: "url", traits: fetches, scheme: "ssh"},
	"ftp, lftp, tftp": {options: "-p=port -u= -e,-c=code", operands: "url text...", traits: fetches, scheme: "ftp"},
	"rsync": {
		options: `-r,--recursive:recursive -a,--archive:recursive -e,--rsh,--rsync-path= --port=port
			--delete,--del,--delete-before,--delete-during,--delete-delay,--delete-after,--delete-excluded
			--remove-source-files --exclude,--include,-f,--filter,--chmod,--chown,--bwlimit,--timeout,--max-size=
			--exclude-from,--include-from,--files-from,--password-file,--link-dest=read --log-file,--backup-dir=write`,
		operands: "copy... target", traits: remoteFile, run: runRsync,
	},
	"ping, traceroute, tracepath, mtr": {
		options: "-c= -i= -I= -s= -t= -w= -W= -p= -m=", operands: "url...", traits: connects, scheme: "icmp",
	},
	"dig, nslookup, host, whois": {options: "-t= -p= -c= -f=read", operands: "text...", traits: fetches, run: runDig},
	"psql, pg_dump, pg_restore": {
		options: "-h,--host=url -p,--port=port -U,--username= -d,--dbname=guess -c,--command= -f,--file=guess", scheme: "postgres",
	},
	"mysql, mysqldump, mariadb": {
		options: "-h,--host=url -P,--port=port -u,--user= -p,--password? -e,--execute= -D,--database=", scheme: "mysql",
	},
	"redis-cli": {options: "-h=url -u=url -p=port -a= -n=", operands: "text...", scheme: "redis"},
}

// remoteName returns the name under which a download is saved by default.
func remoteName(url string) string {
	if _, rest, ok := strings.Cut(url, "://"); ok {
		url = rest
	}
	url = before(url, "?#")
	if !strings.Contains(url, "/") && known(url) || strings.HasSuffix(url, "/") {
		return "index.html"
	}
	return path.Base(url)
}

// saveIn records downloads under names, in the last of dirs if there is one.
func (p *process) saveIn(dirs, names []string) {
	for _, name := range names {
		if len(dirs) > 0 && name != "-" {
			name = dirs[len(dirs)-1] + "/" + name
		}
		if !p.spend(len(name)) {
			return
		}
		p.save(name)
	}
}

func remoteNames(urls []string) []string {
	names := make([]string, len(urls))
	for i, url := range urls {
		names[i] = remoteName(url)
	}
	return names
}

func runCurl(p *process) {
	names := p.values("-o")
	if p.has("-O") {
		names = append(names, remoteNames(slices.Concat(p.operands, p.values("--url")))...)
	}
	p.saveIn(p.values("--output-dir"), names)

	if p.has("-K") {
		p.addURL(unknown, URL{}) // the file may name any URL
	}
	// These two send a request for one host to another.
	for _, route := range p.values("--connect-to") { // host:port:host:port
		if fields := strings.SplitN(route, ":", 3); len(fields) == 3 {
			p.addURL(fields[2], URL{Scheme: "tcp"})
		}
	}
	for _, route := range p.values("--resolve") { // host:port:address,address
		if fields := strings.SplitN(route, ":", 3); len(fields) == 3 {
			for address := range strings.SplitSeq(fields[2], ",") {
				p.addURL(address, URL{Scheme: "tcp", Port: portNumber(fields[1])})
			}
		}
	}
}

func runWget(p *process) {
	if !p.has("-O") && !p.has("--spider") {
		p.saveIn(p.values("-P"), remoteNames(p.operands))
	}
	if p.has("-i") {
		p.addURL(unknown, URL{})
	}
}

var httpMethods = setOf("GET HEAD POST PUT PATCH DELETE OPTIONS")

func runHTTPie(p *process) {
	if len(p.operands) > 1 && httpMethods[strings.ToUpper(p.operands[0])] {
		p.operands = p.operands[1:]
	}
	if len(p.operands) == 0 {
		return
	}
	if strings.HasPrefix(p.operands[0], ":") { // short for this machine
		p.operands[0] = "localhost" + p.operands[0]
	}
	if strings.HasSuffix(p.name, "s") && !hasScheme(p.operands[0]) {
		p.operands[0] = "https://" + p.operands[0]
	}
}

func runNetcat(p *process) {
	if p.has("-e") {
		p.markOpaque(download) // the peer talks to the program
	}
	switch {
	case len(p.operands) == 0, p.has("-l"):
	case p.has("-U"):
		p.addPath(p.operands[0], Write, itself)
	default:
		service := URL{Scheme: "tcp"}
		if p.has("-u") {
			service.Scheme = "udp"
		}
		for _, port := range p.operands[1:] {
			service.Port = portNumber(port)
			p.addURL(p.operands[0], service)
		}
		if len(p.operands) == 1 {
			p.addURL(p.operands[0], service)
		}
	}
}

func runSocat(p *process) {
	for _, address := range p.operands {
		kind, rest, _ := strings.Cut(before(address, ","), ":")
		switch kind = strings.TrimRight(before(strings.ToLower(kind), "-"), "46"); {
		case kind == "exec", kind == "system", kind == "shell":
			p.markOpaque(download)
			p.runHelper(rest)
		case strings.Contains(strings.ToLower(before(address, ":")), "-l"): // listens
		case kind == "tcp", kind == "udp":
			p.addURL(rest, URL{Scheme: kind})
		case kind == "openssl", kind == "ssl":
			p.addURL(rest, URL{Scheme: "tls"})
		default:
			p.guess(cmp.Or(rest, address))
		}
	}
}

// runSSH leaves out the login shell where ssh starts none.
func runSSH(p *process) {
	if p.has("-N") || p.has("-W") || len(p.operands) == 0 {
		p.stdin = ""
	}
}

func runRsync(p *process) {
	for _, shell := range p.values("-e") {
		p.markIfUnknown(shell)
		sub := p.shell
		sub.stdin = "" // it is given a command, so it starts no login shell
		sub.runHelper(shell)
	}
	if p.has("--remove-source-files") && len(p.operands) > 0 {
		for _, name := range p.operands[:len(p.operands)-1] {
			p.addPath(name, Delete, wholeTree)
		}
	}
}

// runDig reports the names asked for, since a query carries its name to
// whoever runs the zone.
func runDig(p *process) {
	for _, name := range p.operands {
		if strings.Contains(name, ".") || !known(name) {
			p.addURL(strings.TrimPrefix(name, "@"), URL{Scheme: "dns", Port: 53})
		}
	}
}
