package settings

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/guardian/guardian/pkg/policy"
)

// UsesPolicyFolder reports whether the user's policy folder is in force. It is if no policy is set.
func (s *Settings) UsesPolicyFolder() bool { return s.PolicyFolder != "" && !s.IsSet("policy") }

// PolicySources returns the sources of the policy in force, with the files that the user's folder
// holds at this moment.
func (s *Settings) PolicySources() []string {
	if s.UsesPolicyFolder() {
		return policy.DefaultSources(s.PolicyFolder)
	}
	return s.Policy
}

// defaultPolicyFolder returns the user's policy folder, or "" if the user has no home.
func defaultPolicyFolder(getenv func(string) string) string {
	config := getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(config) {
		config, _ = os.UserConfigDir() // it fails where it would read a relative XDG_CONFIG_HOME
	}
	if !filepath.IsAbs(config) {
		home, err := homeFolder()
		if err != nil {
			return ""
		}
		config = filepath.Join(home, ".config")
	}
	return filepath.Join(config, "guardian", "policy")
}

// homeFolder refuses a relative path, which would lead into the folder that an agent works in.
func homeFolder() (string, error) {
	home, err := os.UserHomeDir()
	if err == nil && !filepath.IsAbs(home) {
		return "", fmt.Errorf("the home folder %q is not an absolute path", home)
	}
	return home, err
}
