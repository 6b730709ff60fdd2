package main

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/pkg/acs"
)

// releaseVersion is set by the linker in a release. Other builds have the version
// that the go command gives them.
var releaseVersion string

type build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	ACS      string `json:"acs"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func buildInfo() build {
	b := build{Version: "(devel)", ACS: acs.Version, Go: runtime.Version()}
	b.Platform = runtime.GOOS + "/" + runtime.GOARCH
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		b.Version = info.Main.Version
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = setting.Value
			}
		}
	}
	b.Version = cmp.Or(releaseVersion, b.Version)
	return b
}

func versionCommand() *cobra.Command {
	cmd := standalone(verb("version", 0, "Print build information"))
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		b := buildInfo()
		return printAs(*asJSON, b, func() { say("guardian %s (ACS %s, %s, %s)", b.Version, b.ACS, b.Go, b.Platform) })
	}
	return cmd
}
