package conformance

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"sync"

	"github.com/guardian/guardian/conformance/internal/drive"
	"github.com/guardian/guardian/conformance/internal/published"
	"github.com/guardian/guardian/pkg/acs"
)

const builtInSet = "built-in"

//go:embed cases/*.yaml
var caseFiles embed.FS

// reachable is reported only if it fails. Nothing else runs then.
var reachable = published.Test{Set: builtInSet, Case: &drive.Case{
	ID: "reachable", Title: "A signed ClientHello opens a session", Level: drive.Must, Clause: "4", Profile: acs.ProfileCore,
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
			tests = append(tests, published.Test{Set: builtInSet, Case: c, Run: func(ctx context.Context, t *drive.Target) (published.Remark, error) {
				_, err := t.Run(ctx, c)
				return published.Remark{}, err
			}})
		}
	}
	return tests
})
