// Package conformance tests any Guardian against ACS v0.1.0, from outside.
//
// [Run] plays an agent. It sends signed traffic to a URL or to a command, and
// holds the answers to the standard. Its cases accept every behaviour that the
// standard allows. It can run the sets that others have published too.
//
// The traffic opens real sessions, which the Guardian will record.
//
// Structs may gain fields of any type, so name the fields in a literal.
package conformance

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/guardian/guardian/conformance/internal/drive"
	"github.com/guardian/guardian/conformance/internal/published"
	"github.com/guardian/guardian/pkg/acs"
)

// A Config says which Guardian to test, and with what. It needs a key, and
// either a URL or a command. A case that needs anything else which is not here
// is reported as [NotRun].
type Config struct {
	URL       string
	Transport http.RoundTripper // for the URL; nil for http.DefaultTransport
	// Command is a Guardian that serves on standard input and output. It inherits
	// the environment, and may be started several times.
	Command []string

	// Keys are keys of agents that the Guardian knows. Most cases use the first.
	Keys []Key
	// GuardianKeys verify answers under a public key. If nil, they are sought at
	// "keys" beside the URL.
	GuardianKeys *acs.KeySet
	AgentID      string // if the Guardian admits only some

	// KnownPolicy says that the Guardian decides by the test policy. Otherwise
	// that is learnt from its answers to two calls.
	KnownPolicy bool
	// Restart restarts the Guardian at the URL, keeping what it stores.
	Restart func(context.Context) error
	// Approve grants the ask in a JSON-RPC response, as the Guardian's approver.
	Approve func(ctx context.Context, response acs.Value) error
	// Events names the file to which the Guardian writes OCSF events, one to a line.
	Events string

	// Cases are files or folders of published cases, to run after the built-in ones.
	Cases []string
	// Only, if set, keeps the cases whose SET/ID it matches.
	Only *regexp.Regexp
	// Timeout is how long to wait for one answer. Zero means ten seconds.
	Timeout time.Duration
	// Progress, if set, is told of each case before it runs.
	Progress func(done, total int)
}

// A Key is a key of an agent.
type Key struct {
	ID        string
	Algorithm string // one of acs.Algorithms; if empty, HMAC-SHA256
	Secret    []byte // or the private bytes, as acs.NewPrivateKey takes them
}

// target returns the Guardian of c, and a function that lets go of it.
func (c *Config) target() (t *drive.Target, done func(), err error) {
	t = &drive.Target{
		Timeout: cmp.Or(c.Timeout, 10*time.Second), AgentID: c.AgentID, GuardianKeys: c.GuardianKeys,
		KnownPolicy: c.KnownPolicy, Restart: c.Restart, Approve: c.Approve, Events: c.Events,
	}
	for _, k := range c.Keys {
		key, err := drive.NewKey(k.ID, cmp.Or(k.Algorithm, acs.HMACSHA256), k.Secret)
		if err != nil {
			return nil, nil, fmt.Errorf("the key %q: %w", k.ID, err)
		}
		t.Keys = append(t.Keys, key)
	}
	endpoint, err := url.Parse(c.URL)
	switch {
	case t.Keys == nil:
		return nil, nil, errors.New("a key is needed, one that the Guardian knows")
	case (c.URL == "") == (len(c.Command) == 0):
		return nil, nil, errors.New("either a URL or a command is needed, and not both")
	case c.URL == "":
		link := &drive.Stdio{Command: c.Command}
		t.Link, t.Restart = link, func(context.Context) error { link.Stop(); return nil }
		return t, link.Stop, nil
	case err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https":
		return nil, nil, errors.New("the URL must start with http:// or https://")
	}
	t.Link = drive.HTTP{URL: endpoint, Via: c.Transport}
	return t, func() {}, nil
}

func (c *Config) tests() ([]published.Test, error) {
	tests := slices.Clone(builtIn())
	for _, path := range c.Cases {
		more, err := published.Read(path)
		if err != nil {
			return nil, err
		}
		tests = append(tests, more...)
	}
	isLeftOut := func(t published.Test) bool { return c.Only != nil && !c.Only.MatchString(t.Set+"/"+t.ID) }
	tests = slices.DeleteFunc(tests, isLeftOut)
	if len(tests) == 0 {
		return nil, fmt.Errorf("no case's SET/ID matches %s", c.Only)
	}
	return tests, nil
}

// maxSilent is how many cases in a row may go unanswered before a run gives up.
const maxSilent = 3

// Run tests a Guardian. The error is about config, or is that of ctx: whatever
// the Guardian does, or fails to do, is in the report.
func Run(ctx context.Context, config Config) (*Report, error) {
	tests, err := config.tests()
	if err != nil {
		return nil, err
	}
	target, done, err := config.target()
	if err != nil {
		return nil, err
	}
	defer done()

	report := &Report{OK: true}
	var stopped error
	if err := target.Survey(ctx); err != nil {
		report.add(reachable, published.Remark{}, err)
		stopped = drive.NotRun("the Guardian opens no session")
	}
	report.KnownPolicy = target.KnownPolicy
	silent := 0
	for i, test := range tests {
		if stopped != nil {
			report.add(test, published.Remark{}, stopped)
			continue
		}
		if config.Progress != nil {
			config.Progress(i, len(tests))
		}
		remark, err := test.Run(ctx, target)
		report.add(test, remark, err)
		if failure, ok := errors.AsType[*drive.Failure](err); ok && failure.Silent {
			silent++
		} else if ok || err == nil {
			silent = 0
		}
		if silent == maxSilent || ctx.Err() != nil {
			stopped = drive.NotRun("the Guardian has stopped answering")
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return report, nil
}

const builtInSet = "built-in"

//go:embed cases/*.yaml
var caseFiles embed.FS

// reachable is reported only if it fails. Nothing else runs then.
var reachable = published.Test{Set: builtInSet, Case: &drive.Case{
	ID: "reachable", Title: "A signed ClientHello opens a session",
	Level: drive.Must, Clause: "4", Profile: acs.ProfileCore,
}}

var builtIn = sync.OnceValue(func() (tests []published.Test) {
	files, _ := caseFiles.ReadDir("cases") // it is embedded
	for _, file := range files {
		text, _ := caseFiles.ReadFile("cases/" + file.Name())
		var cases []*drive.Case
		if err := drive.Unmarshal(text, &cases); err != nil {
			panic(fmt.Sprintf("%s: %v", file.Name(), err)) // every test would show it
		}
		for _, c := range cases {
			c.Profile = cmp.Or(c.Profile, acs.ProfileCore)
			run := func(ctx context.Context, t *drive.Target) (published.Remark, error) {
				_, err := t.Run(ctx, c)
				return published.Remark{}, err
			}
			tests = append(tests, published.Test{Set: builtInSet, Case: c, Run: run})
		}
	}
	return tests
})
