package server

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/pkg/policy"
)

// Self returns what rules are told about a Guardian with these settings.
func Self(config *settings.Settings) policy.Guardian {
	var self policy.Guardian
	if _, port, err := net.SplitHostPort(config.AdminListen); err == nil {
		self.AdminPort, _ = strconv.ParseInt(port, 10, 64)
	}
	self.Private = pathForms(config.DataDir, config.TLSKey, os.Getenv("ACS_HMAC_SECRET_FILE"), config.Config)
	policies := slices.DeleteFunc(slices.Clone(config.PolicySources()), policy.IsBuiltin)
	// The user's folder comes into force at any start without a policy. A link in the place of its
	// parent would move it.
	if config.PolicyFolder != "" {
		policies = append(policies, config.PolicyFolder, filepath.Dir(config.PolicyFolder))
	}
	self.Policies = pathForms(policies...)
	return self
}

// pathForms returns each path as it is, without links, and from ~, since rules
// compare paths as text.
func pathForms(paths ...string) (all []string) {
	home, _ := os.UserHomeDir()
	for _, path := range paths {
		absolute, err := filepath.Abs(path)
		if path == "" || err != nil {
			continue
		}
		all = append(all, filepath.ToSlash(absolute))
		if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
			all = append(all, filepath.ToSlash(resolved))
		}
		if rest, err := filepath.Rel(home, absolute); err == nil && filepath.IsLocal(rest) {
			all = append(all, "~/"+filepath.ToSlash(rest))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
