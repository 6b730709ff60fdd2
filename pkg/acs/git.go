package acs

import "slices"

// MetadataGit holds a [Git] in the metadata of a tool call.
const MetadataGit = "x_guardian_git"

// The kinds of file in a working tree.
const (
	GitTracked   = "tracked"
	GitUntracked = "untracked"
	GitIgnored   = "ignored"
)

// Git is what a client has seen of the repository in its working directory, just before a call.
type Git struct {
	// Clean lists the kinds of file that hold nothing which a commit does not.
	Clean         []string `json:"clean,omitempty"`
	DefaultBranch string   `json:"default_branch,omitempty"`
}

// ReadGit reads the value of [MetadataGit]. It leaves out what it does not understand.
func ReadGit(v Value) Git {
	return Git{Clean: slices.Collect(v.Get("clean").Strings()), DefaultBranch: v.Get("default_branch").Text()}
}
