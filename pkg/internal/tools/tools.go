// Package tools is the table of what the tools of common hosts and MCP servers do.
package tools

import (
	_ "embed"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/internal/vocab"
)

// An Act is what a tool does with its arguments.
type Act string

// The acts.
const (
	Note    Act = "note"    // It shows them to the user, or keeps them within the session.
	Read    Act = "read"    // It reaches nobody by them.
	Service Act = "service" // It works within the user's own account at one service.
	Browse  Act = "browse"  // It opens a page, or acts on the one that the browser is on.
	Upload  Act = "upload"  // It gives files to that page.
	Script  Act = "script"  // It runs JavaScript in that page.
)

// A Result is what a tool returns.
type Result string

// The results.
const (
	Echo    Result = "echo"    // It is what the agent gave the tool.
	Local   Result = "local"   // It is a file on the agent's machine, or the output of a command.
	Report  Result = "report"  // It is text that another agent or a stranger may have shaped.
	Page    Result = "page"    // It is public text.
	Search  Result = "search"  // It is a list of links from a search engine.
	Browser Result = "browser" // It is what a browser shows.
)

// A Tool is what the table says of a tool. Either field may be empty.
type Tool struct {
	Does    Act
	Returns Result
}

// UsesBrowser reports whether t drives a browser.
func (t Tool) UsesBrowser() bool { return t.Does == Browse || t.Does == Upload || t.Does == Script }

type row struct {
	Tool
	servers, names []string
}

//go:embed tools.yaml
var source []byte

var table = sync.OnceValue(func() (rows []row) {
	file := yamlfile.Parse("tools.yaml", source)
	for _, item := range file.Root.List() {
		fields := item.Fields("tools!", "servers", "does", "returns")
		does := yamlfile.OneOf(fields["does"], "act", Note, Read, Service, Browse, Upload, Script)
		returns := yamlfile.OneOf(fields["returns"], "result", Echo, Local, Report, Page, Search, Browser)
		servers, names := strings.Fields(fields["servers"].Text()), strings.Fields(fields["tools"].Text())
		rows = append(rows, row{Tool{does, returns}, servers, names})
	}
	if err := file.Err(); err != nil {
		panic(err) // The file is part of the program.
	}
	return rows
})

// maxName is the length of the longest name that is looked up.
const maxName = 256

// Find returns what is known of a tool, by its name as a host gives it: Read,
// mcp__playwright__browser_click or MCP:browser_click.
func Find(name string) Tool {
	if len(name) > maxName {
		return Tool{}
	}
	server, short := []string{"*"}, strings.TrimPrefix(name, "MCP:")
	if i := strings.LastIndex(name, "__"); i >= 0 {
		server, short = append(vocab.Split(name[:i]), "*"), name[i+2:]
	}
	for _, r := range table() {
		isServer := slices.ContainsFunc(r.servers, func(word string) bool { return slices.Contains(server, word) })
		if isServer && r.has(short) || len(r.servers) == 0 && slices.Contains(r.names, name) {
			return r.Tool
		}
	}
	return Tool{}
}

func (r row) has(name string) bool {
	return slices.ContainsFunc(r.names, func(pattern string) bool {
		if !strings.Contains(pattern, "*") {
			return pattern == name
		}
		matched, _ := path.Match(pattern, name) // A malformed pattern matches nothing.
		return matched
	})
}
