package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/pflag"

	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/bom"
	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/internal/text/wholefile"
)

// savedSettings are what the next automatic Guardian starts with.
type savedSettings struct {
	// Flags hold what was given by flag or by variable. A file of settings is only named,
	// so that it is read anew and its secrets are not copied.
	Flags     []string          `json:"flags"`
	Variables map[string]string `json:"variables"`
	// Secrets holds a digest for each variable whose value is not saved.
	Secrets map[string]string `json:"secrets"`
	// DefaultPolicy is true if no policy was set. Its zero value is the safe one.
	DefaultPolicy bool `json:"default_policy"`
	// Served is false from `guardian install` until the first start.
	Served bool `json:"served"`
}

func newSavedSettings(config *settings.Settings) (*savedSettings, error) {
	s := &savedSettings{Variables: map[string]string{}, Secrets: map[string]string{}}
	s.DefaultPolicy = !config.IsSet("policy")
	variables := serverVariables(config)
	for _, given := range config.Overrides() {
		switch {
		case given.Name == "data-dir": // The folder may be moved.
		case strings.HasSuffix(given.Name, "-url") && isSecret(given.Variable(), given.Value):
			variables[given.Variable()] = given.Value
		default:
			s.Flags = append(s.Flags, "--"+given.Name+"="+given.Value)
		}
	}
	return s, s.addVariables(variables)
}

// Prepare gives a folder that was never served its first settings. It leaves any other alone.
// Until the first start, settings that name a file or a policy replace earlier ones.
func (f Folder) Prepare(ctx context.Context, config *settings.Settings) error {
	if f.HasSettings() {
		earlier, _ := f.readSettings(ctx) // Those that cannot be read stay, and deny.
		if earlier == nil || earlier.Served || config.Config == "" && !config.IsSet("policy") {
			return nil
		}
	} else if f.wasServed(ctx) {
		return nil
	}
	s, err := newSavedSettings(config)
	if err != nil {
		return err
	}
	// Hosts read these too, so outside of `guardian serve` they are not meant for Guardian.
	for _, variables := range []map[string]string{s.Variables, s.Secrets} {
		for name := range variables {
			if strings.HasPrefix(name, "OTEL_") {
				delete(variables, name)
			}
		}
	}
	return f.write(settingsFile, s)
}

// HasSettings reports whether the folder has saved settings, be they usable or not.
func (f Folder) HasSettings() bool {
	_, err := os.Stat(f.path(settingsFile))
	return err == nil
}

// wasServed reports whether a server may have used the folder. Other verbs make a store too,
// but put no policy in it.
func (f Folder) wasServed(ctx context.Context) bool {
	if _, err := os.Stat(filepath.Join(string(f), "digest.key")); err == nil {
		return true
	}
	s, err := store.Open(ctx, store.Location{Dir: string(f)})
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer s.Close()
	policies, err := s.Facts(ctx, store.PolicyVersion)
	return err != nil || len(policies) > 0
}

// Settings returns the settings that the folder was last served with, such as its store and
// its policy. They owe nothing to this process's environment or working folder.
func (f Folder) Settings(ctx context.Context) (*settings.Settings, error) {
	s, err := f.readSettings(ctx)
	if err != nil {
		return nil, err
	}
	config, _, err := f.resolve(s)
	return config, err
}

// restore returns the saved settings and the whole environment of a server, if they can be used.
func (f Folder) restore(ctx context.Context) (*savedSettings, []string, error) {
	s, err := f.readSettings(ctx)
	if err != nil {
		return nil, nil, err
	}
	config, variables, err := f.resolve(s)
	// Once the file of settings has named a policy, the default one may not come back.
	s.DefaultPolicy = s.DefaultPolicy && err == nil && !config.IsSet("policy")
	env := []string{} // A nil one would stand for this process's.
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	return s, env, err
}

func (f Folder) readSettings(ctx context.Context) (*savedSettings, error) {
	path := f.path(settingsFile)
	data, err := os.ReadFile(path)
	missing := errors.Is(err, fs.ErrNotExist)
	if err != nil && !missing {
		return nil, err
	}
	var s savedSettings
	if !missing {
		// Guardian writes a private file. One that came with a repository is not.
		info, err := os.Stat(path)
		if err == nil && info.Mode().Perm()&0o007 != 0 && runtime.GOOS != "windows" {
			return nil, fmt.Errorf("%s is open to other users, so Guardian may not have written it; "+
				"check it, and run `chmod 600` on it", path)
		}
		err = json.Unmarshal(bom.Trim(data), &s, json.RejectUnknownMembers(true))
		if err != nil || s.Flags == nil || s.Variables == nil || s.Secrets == nil {
			return nil, fmt.Errorf("its saved settings in %s are damaged; %s", path, f.remedy())
		}
	}
	switch {
	case !s.Served && f.wasServed(ctx):
		return nil, fmt.Errorf("the settings that %s was last served with are not saved "+
			"(version 1 saved none), and its policy may be stricter than the default; %s", f, f.remedy())
	case missing:
		return nil, fmt.Errorf("%s has no saved settings; run `guardian install HOST`, or %s", f, f.remedy())
	}
	return &s, nil
}

// resolve reads saved settings as a server will, and returns them with its variables.
func (f Folder) resolve(s *savedSettings) (*settings.Settings, map[string]string, error) {
	variables, err := s.environment()
	if err != nil {
		return nil, nil, err
	}
	config, flags := settings.New(), pflag.NewFlagSet("", pflag.ContinueOnError)
	config.Bind(flags)
	err = flags.Parse(append([]string{"--data-dir", string(f)}, s.Flags...))
	if err == nil {
		err = config.Resolve(func(name string) string { return variables[name] })
	}
	if err == nil && !s.DefaultPolicy && !config.IsSet("policy") {
		err = errors.New("it was last served with a policy that its settings no longer name")
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w. Correct that, or %s", err, f.remedy())
	}
	return config, variables, nil
}

func (f Folder) remedy() string {
	return fmt.Sprintf("run `guardian serve --data-dir %s` once with the settings that you want, "+
		"which saves them", inert.Shell(string(f)))
}

// write replaces one of the files with v as JSON.
func (f Folder) write(name string, v any) error {
	data, err := json.Marshal(v, json.Deterministic(true), jsontext.Multiline(true))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(f.path(""), 0o700); err != nil {
		return err
	}
	return wholefile.Write(f.path(name), append(data, '\n'), 0o600, os.Rename)
}
