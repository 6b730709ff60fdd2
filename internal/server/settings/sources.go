package settings

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/policy"
)

func (s *Settings) all() (flags []*pflag.Flag) {
	s.flags.VisitAll(func(f *pflag.Flag) { flags = append(flags, f) })
	return flags
}

func (s *Settings) readEnvironment(getenv func(string) string) error {
	variable := func(name string) string { return strings.TrimSpace(getenv(name)) }
	if posture := variable("ACS_ON_DECISION_FAILURE"); posture != "" && !strings.EqualFold(posture, "deny") {
		return errors.New("ACS_ON_DECISION_FAILURE can only be deny, because Guardian fails closed; to watch without enforcing, use --observe")
	}
	for _, f := range s.all() {
		name := variableOf(f.Name)
		text := variable(name)
		if ms := variable("ACS_SKEW_WINDOW_MS"); f.Name == "skew-window" && text == "" && ms != "" {
			name, text = "ACS_SKEW_WINDOW_MS", ms+"ms"
		}
		if f.Changed || text == "" {
			continue
		}
		s.given[f.Name] = true
		values := []string{text}
		if isList(f) {
			values = slices.DeleteFunc(strings.Split(text, ","), isBlank)
		}
		if len(values) == 0 {
			return fmt.Errorf("%s: the list is empty; fill it or unset the variable", name)
		}
		for _, value := range values {
			if err := set(f, value); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// paths are the settings that the file gives relative to its own folder.
var paths = []string{"data-dir", "checkpoint-dir", "policy", "tls-cert", "tls-key", "ocsf-file"}

func (s *Settings) readFile() error {
	file, err := yamlfile.Read(s.Config)
	if err != nil {
		return fmt.Errorf("reading the settings: %w", err)
	}
	// A file that was cut short or never filled would mean another store and another policy.
	if file.Err() == nil && file.Root.IsEmpty() {
		file.Errorf("the file is empty; fill in the settings, or write {} for the defaults")
	}
	var names []string
	for _, f := range s.all() {
		if f.Name != "config" {
			names = append(names, f.Name)
		}
	}
	for name, node := range file.Root.Fields(names...) {
		f := s.flags.Lookup(name)
		if s.IsSet(name) {
			f = New().flags.Lookup(name) // the file is overridden, but its value is still checked
		}
		s.given[name] = true
		items := []*yamlfile.Node{node}
		if isList(f) {
			items = node.Some()
		}
		for _, item := range items {
			text := item.Text()
			if text != "" && slices.Contains(paths, name) {
				text = s.locate(text)
			}
			if err := set(f, text); err != nil && text != "" {
				item.Errorf("%s: %v", name, err)
			}
		}
	}
	return file.Err()
}

func (s *Settings) locate(path string) string {
	if path = fromHome(path); filepath.IsAbs(path) || policy.IsBuiltin(path) {
		return path
	}
	return filepath.Join(filepath.Dir(s.Config), path)
}

// fromHome expands a leading ~/. No shell does so in a service's environment,
// or in --flag=~/path.
func fromHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := homeFolder(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}

func set(f *pflag.Flag, text string) error {
	text = strings.TrimSpace(text)
	if f.Value.Type() == "bool" {
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			text = "true"
		case "false", "no", "off", "0":
			text = "false"
		default:
			return errors.New("it must be true or false")
		}
	}
	return f.Value.Set(text)
}

// ResolveForHook is [Settings.Resolve] in an environment that a host may have
// emptied. Even if it fails there is a data folder, for the log.
//
// The hook of a local Guardian needs no setting but the data folder. Once a flag has given
// that, it reads no file and no setting's variable, which the project may have set.
func (s *Settings) ResolveForHook(local bool) error {
	if _, err := homeFolder(); err != nil {
		home := os.DevNull // below which nothing can be read or written
		if account, err := user.Current(); err == nil {
			home = cmp.Or(account.HomeDir, home)
		}
		_ = os.Setenv("HOME", home) // if not, Resolve says what is missing
	}
	if local && filepath.IsAbs(s.DataDir) {
		s.Key, _ = keyring.FromEnv(os.Getenv) // Without it, the hook signs with the folder's key.
		return nil
	}
	err := s.Resolve(os.Getenv)
	if !filepath.IsAbs(s.DataDir) {
		s.DataDir, _ = DefaultDataDir(os.Getenv)
	}
	return err
}
