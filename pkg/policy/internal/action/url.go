package action

import (
	"net/netip"
	"path"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

var defaultPorts = map[string]int64{
	"ftp": 21, "ssh": 22, "sftp": 22, "scp": 22, "git+ssh": 22, "telnet": 23, "smtp": 25, "gopher": 70,
	"http": 80, "ws": 80, "git+http": 80, "ldap": 389, "https": 443, "wss": 443, "git+https": 443,
	"ldaps": 636, "rsync": 873, "ftps": 990, "mysql": 3306, "postgres": 5432, "postgresql": 5432,
	"redis": 6379, "git": 9418, "mongodb": 27017,
}

// After these schemes a browser accepts any number of slashes, leaning either way.
var webSchemes = setOf("http https ws wss ftp file")

// These schemes name no destination.
var inlineSchemes = setOf("about blob data javascript")

// cutScheme splits s around its first colon, if a scheme comes before it.
func cutScheme(s string) (scheme, rest string) {
	for i := range len(s) {
		switch c := s[i]; {
		case c == ':' && i > 0:
			return strings.ToLower(s[:i]), s[i+1:]
		case !isLetter(c) && (i == 0 || !isDigit(c) && c != '+' && c != '-' && c != '.'):
			return "", s
		}
	}
	return "", s
}

// hasScheme reports whether s starts as a URL does.
func hasScheme(s string) bool {
	scheme, rest := cutScheme(s)
	return len(scheme) > 1 && strings.HasPrefix(rest, "//") || webSchemes[scheme] && rest != ""
}

// isURL reports whether s, as a whole, is a URL with a scheme.
func isURL(s string) bool {
	s = strings.TrimSpace(s)
	return hasScheme(s) && !strings.ContainsAny(s, " \n")
}

// tidyURL drops the characters that a browser ignores.
func tidyURL(raw string) string {
	raw = strings.TrimFunc(raw, func(r rune) bool { return r <= ' ' })
	return strings.Map(func(r rune) rune {
		if r == '\t' || r == '\n' || r == '\r' {
			return -1
		}
		return r
	}, raw)
}

// filePath returns the path in a file: URL.
func filePath(raw string) (name string, ok bool) {
	scheme, rest := cutScheme(tidyURL(raw))
	if scheme != "file" {
		return "", false
	}
	rest = strings.ReplaceAll(rest, `\`, "/")
	if after, ok := strings.CutPrefix(rest, "//"); ok {
		rest = after
		if host, name, _ := strings.Cut(after, "/"); literal(host) && !hasDrive(after) {
			rest = "/" + name
		}
	}
	rest = percentDecode(before(rest, "?#"))
	if rest != "" && hasDrive(rest[1:]) {
		rest = rest[1:]
	}
	return rest, true
}

// addURL records a connection to raw, a URL that may lack its scheme. The
// scheme and port of fallback then apply.
func (sh *shell) addURL(raw string, fallback URL) {
	if raw == "" || !sh.spend(stepCost+len(raw)) {
		return
	}
	if name, ok := filePath(raw); ok {
		sh.addPath(name, Read, itself)
		return
	}
	raw = tidyURL(raw)
	switch scheme, rest := cutScheme(raw); {
	case hasScheme(raw):
		fallback.Scheme, raw = scheme, strings.TrimLeft(rest, `/\`)
	case inlineSchemes[scheme] && !isNumber(before(rest, "/")) && !strings.Contains(before(rest, "/"), "@"):
		return
	default:
		raw = strings.TrimPrefix(raw, "//")
	}
	sh.addCapability(capEgress)
	u := parseURL(strings.ReplaceAll(raw, `\`, "/"), fallback)
	sh.recordURL(u)
	sh.traceHost(raw, u.Host)
	// In a.example\@b.example a browser sees the first host and curl the second.
	if strings.Contains(raw, `\`) {
		if other := parseURL(raw, fallback); other.Host != "" && other.Host != u.Host {
			sh.recordURL(other)
		}
	}
}

// parseURL completes u from what follows the scheme and its slashes.
func parseURL(s string, u URL) URL {
	authority := before(s, "/?#")
	u.Path = show(path.Clean("/" + percentDecode(before(s[len(authority):], "?#"))))

	host, port := splitPort(authority[strings.LastIndexByte(authority, '@')+1:])
	// A hole anywhere in the authority could hold an "@" or a "/".
	if literal(authority) {
		u.Host = normalHost(host)
	}
	if n, err := strconv.ParseUint(port, 10, 16); err == nil {
		u.Port = int64(n)
	} else if port != "" {
		u.Port = 0
	} else if u.Port == 0 {
		u.Port = defaultPorts[u.Scheme]
	}
	return u
}

func splitPort(s string) (host, port string) {
	if inner, ok := strings.CutPrefix(s, "["); ok {
		host, port, _ = strings.Cut(inner, "]")
		return host, strings.TrimPrefix(port, ":")
	}
	if strings.Count(s, ":") > 1 {
		return s, "" // IPv6 without brackets, as ssh and nc take it
	}
	host, port, _ = strings.Cut(s, ":")
	return host, port
}

// hostProfile maps names as browsers do, which allows underscores and odd hyphens.
var hostProfile = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))

// maxHostLen leaves room for the longest name in percent-encoded UTF-8, and
// keeps the quadratic Punycode encoder from long input.
const maxHostLen = 4096

// normalHost returns the one spelling of host, or "" if it is not a host.
func normalHost(host string) string {
	if len(host) > maxHostLen {
		return ""
	}
	host = percentDecode(host)
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.WithZone("").Unmap().String()
	}
	host, err := hostProfile.ToASCII(host)
	host = strings.TrimRight(host, ".")
	if err != nil || strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return ""
	}
	if addr, ok := parseLooseIPv4(host); ok {
		return addr.String()
	}
	return host
}

// parseLooseIPv4 reads an address as inet_aton does: up to four numbers in
// decimal, octal or hexadecimal, of which the last fills the remaining bytes.
func parseLooseIPv4(host string) (netip.Addr, bool) {
	parts := strings.Split(host, ".")
	if len(parts) > 4 {
		return netip.Addr{}, false
	}
	var addr [4]byte
	for i, part := range parts {
		width := 1
		if i == len(parts)-1 {
			width = len(addr) - i
		}
		base := 10
		if digits, ok := strings.CutPrefix(part, "0x"); ok {
			base, part = 16, "0"+digits
		} else if strings.HasPrefix(part, "0") {
			base = 8
		}
		n, err := strconv.ParseUint(part, base, 8*width)
		if err != nil {
			return netip.Addr{}, false
		}
		for j := range width {
			addr[i+width-1-j] = byte(n >> (8 * j))
		}
	}
	return netip.AddrFrom4(addr), true
}

// percentDecode decodes the valid escapes in s and, unlike net/url, keeps the
// others: one stray "%" must not hide the rest.
func percentDecode(s string) string {
	if !strings.Contains(s, "%") {
		return s
	}
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == '%' && i+2 < len(s) {
			if n, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil && n != planeByte {
				b.WriteByte(byte(n))
				i += 2
				continue
			}
		}
		b.WriteByte(s[i])
	}
	return b.String()
}

// cutRemote splits the [user@]host:path of scp, rsync and git.
func cutRemote(s string) (host, name string, ok bool) {
	from := max(strings.Index(s, "]:"), 0) // skip the colons of an IPv6 address
	colon := from + strings.IndexByte(s[from:], ':')
	if colon <= 0 || hasDrive(s) || strings.Contains(s[:colon], "/") {
		return "", "", false
	}
	return s[:colon], s[colon+1:], true
}

// before returns s up to the first of chars.
func before(s, chars string) string {
	if i := strings.IndexAny(s, chars); i >= 0 {
		return s[:i]
	}
	return s
}
