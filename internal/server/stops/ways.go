package stops

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/guardian/guardian/internal/decide/approval"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/pkg/acs"
)

// A Way is one thing that the user can do about a stop.
type Way struct {
	Command string `json:"command,omitempty"`
	Text    string `json:"text"`
	YAML    string `json:"yaml,omitempty"` // what would be added to the policy
}

// Effects says what a lift of each scope does.
var Effects = map[approval.Scope]string{
	approval.Once:    "let this call through one time",
	approval.Session: "let the same command or target through for the rest of this session",
	approval.Always:  "let it through from now on, by an exception for this project",
}

func (f Folder) ways(ctx context.Context, stop *Stop) (ways []Way) {
	if stop.ask == nil {
		return f.waysPastDenial(stop)
	}
	for _, scope := range approval.Scopes {
		if err := f.CheckLift(stop, scope); err != nil {
			if scope == approval.Always { // What rules out this scope rules out all.
				return []Way{{Text: "It cannot be lifted: " + err.Error() + "."}}
			}
			continue
		}
		way := Way{Command: f.command("allow", stop) + " --" + string(scope), Text: Effects[scope]}
		if scope == approval.Always {
			exceptions, err := f.exceptions(ctx, stop)
			if err != nil {
				way = Way{Text: "It cannot be allowed always: " + err.Error() + "."}
			}
			for _, x := range exceptions {
				way.YAML += x.String()
			}
		}
		ways = append(ways, way)
	}
	return ways
}

func (f Folder) waysPastDenial(stop *Stop) []Way {
	switch {
	case stop.Decision == acs.Defer || slices.Contains(stop.ReasonCodes, "approval_expired"):
		return []Way{{Text: "Tell the agent to try again."}}
	case slices.Contains(stop.ReasonCodes, "self_protection"):
		return []Way{{Text: "This rule keeps the agent guarded. If you want the step taken, take it yourself."}}
	}
	ways := []Way{{Text: "A denial cannot be lifted. Have the agent take another way, or do it yourself."}}
	if len(stop.Rules) == 0 {
		return ways
	}
	change := Way{Text: "To change the rule, add this to a file of your policy:", YAML: "overrides:\n"}
	if f.settingsErr == nil && f.Settings.UsesPolicyFolder() {
		file := filepath.Join(f.Settings.PolicyFolder, "mine.yaml")
		change.Text = fmt.Sprintf("To change the rule in all your projects, put this in a file such as %s:", file)
		change.YAML = "policy: mine\n" + change.YAML
	}
	weaker := "mode: shadow" // Only a call can be asked about.
	if stop.Hook == acs.ToolCallRequest {
		weaker = "decision: ask"
	}
	for _, rule := range stop.Rules {
		change.YAML += fmt.Sprintf("  - {rule: %s, %s}\n", rule, weaker)
	}
	return append(ways, change)
}

// command returns the command line of a verb for a stop.
func (f Folder) command(verb string, stop *Stop) string {
	line := "guardian " + verb + " " + inert.Shell(stop.ID)
	if usual, _ := settings.DefaultDataDir(os.Getenv); f.Settings.DataDir != usual {
		line += " --data-dir " + inert.Shell(f.Settings.DataDir)
	}
	return line
}

// Commands returns the command lines of `explain` and `allow` for the stop of a request. One
// that would not work is empty, as both are if the stop is not in the data folder's own store.
func Commands(ctx context.Context, config *settings.Settings, requestID string) (explain, allow string) {
	ctx, cancel := context.WithTimeout(ctx, time.Second) // The host is waiting for the stop itself.
	defer cancel()
	f := withSettings(ctx, config)
	if f.isShared() || f.open(ctx) != nil {
		return "", ""
	}
	defer f.Store.Close()
	stop, err := f.Find(ctx, requestID)
	if err != nil {
		return "", ""
	}
	if f.CheckLift(stop, approval.Once) == nil {
		allow = f.command("allow", stop)
	}
	return f.command("explain", stop), allow
}
