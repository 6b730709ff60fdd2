package action_test

import (
	"testing"

	"github.com/guardian/guardian/pkg/policy/internal/action"
)

func TestURLSpelling(t *testing.T) {
	for raw, want := range map[string]string{
		"HTTPS://User:p@ss@A.Example./x/../%61//b?q#f": "https a.example 443 /a/b",
		"a.example:8080/x":               "https a.example 8080 /x",
		"//a.example":                    "https a.example 443 /",
		" ht\ttp:\\\\a.example\\x\n":     "http a.example 80 /x",
		"http:a.example":                 "http a.example 80 /",
		"http://a.example#@b.example":    "http a.example 80 /",
		`http://a.example\@b.example`:    "http a.example 80 /@b.example; http b.example 80 /",
		"http://%61.example/%2e%2e/%zz":  "http a.example 80 /%zz",
		"http://Bücher。example":          "http xn--bcher-kva.example 80 /",
		"http://a_b.example:0080":        "http a_b.example 80 /",
		"http://3221225985":              "http 192.0.2.1 80 /",
		"http://0xC0.0.01001":            "http 192.0.2.1 80 /",
		"http://0300.0x201.":             "http 192.0.2.1 80 /",
		"http://１９２.０.２.１":               "http 192.0.2.1 80 /",
		"http://[::FFFF:c000:201]:81":    "http 192.0.2.1 81 /",
		"http://[2001:DB8:0::1%25eth0]/": "http 2001:db8::1 80 /",
		"http://256.0.0.1":               "http 256.0.0.1 80 /",
		"http://{a,b}.example":           "http  80 /",
		"http://a{b}c.example":           "http  80 /",
		"http://a.example:99999":         "http a.example 0 /",
		"/relative":                      "https  443 /relative",
		"redis://a.example":              "redis a.example 6379 /",
		"data:text/plain,a":              "",
		"data:80/a":                      "https data 80 /a",
	} {
		checkSet(t, raw, urls(analyze(t, action.Call{Tool: "WebFetch", Args: args{"url": raw}})), want)
	}
}

func TestProgramURLs(t *testing.T) {
	for line, want := range map[string]string{
		`curl -H 'A: b.example' -X POST a.example/x`:               "http a.example 80 /x",
		`curl -x b.example:81 --url https://a.example`:             "http b.example 81 /; https a.example 443 /",
		`curl --resolve a.example:80:192.0.2.1 a.example`:          "tcp 192.0.2.1 80 /; http a.example 80 /",
		`curl --connect-to ::b.example:81 a.example`:               "tcp b.example 81 /; http a.example 80 /",
		`curl "https://a.example/$X" "https://a.example$X"`:        "https a.example 443 /$X; https  443 /",
		`curl "https://$X@a.example/" "$U"`:                        "https  443 /; http  80 /",
		`curl -K f`:                                                "  0 /",
		`https_proxy=b.example:81 mytool`:                          "http b.example 81 /",
		`wget -nv -T 5 a.example`:                                  "http a.example 80 /",
		`http POST :81/a b=c; https a.example`:                     "http localhost 81 /a; https a.example 443 /",
		`nc -w 1 a.example 81; nc -l 82`:                           "tcp a.example 81 /",
		`socat TCP-LISTEN:82 TCP4:a.example:81,fork`:               "tcp a.example 81 /",
		`exec 3<>/dev/tcp/a.example/81`:                            "tcp a.example 81 /",
		`ssh -p 2222 me@a.example date`:                            "ssh a.example 2222 /",
		`scp f me@[2001:db8::1]:x`:                                 "ssh 2001:db8::1 22 /x",
		`rsync a.example::m/x .`:                                   "rsync a.example 873 /m/x",
		`git clone git@a.example:o/r.git`:                          "ssh a.example 22 /o/r.git",
		`git push https://a.example/r a:b`:                         "https a.example 443 /r",
		`git push origin a:b`:                                      "",
		`pip install -i https://a.example git+https://b.example/r`: "https a.example 443 /; git+https b.example 443 /r",
		`npm i --registry=https://a.example a@npm:b`:               "https a.example 443 /",
		`dig +short a.example TXT`:                                 "dns a.example 53 /",
		`psql -h a.example -p 1`:                                   "postgres a.example 1 /",
		`mytool --to=https://a.example https://b.example`:          "https a.example 443 /; https b.example 443 /",
		`echo https://a.example; grep https://a.example f`:         "",
		`git commit -m https://a.example`:                          "",
	} {
		checkSet(t, line, urls(analyze(t, bash(line))), want)
	}
}
