// Package settings gathers Guardian's settings from flags, the environment and
// a YAML file, in that order of precedence. Each is defined once, as a flag.
package settings

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/decide/handshake"
	"github.com/guardian/guardian/internal/decide/pins"
	"github.com/guardian/guardian/internal/door/transport"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/inert"
)

// Settings are what an operator chooses. The flags in [New] explain them.
type Settings struct {
	Config      string
	DataDir     string
	DatabaseURL string

	Listen      string
	AdminListen string
	AdminURL    string
	WebhookURL  string
	TLSCert     string
	TLSKey      string
	Stdio       bool

	Policy             []string // see [Settings.PolicySources]
	PolicyFolder       string   // the user's; "" if there is no home
	CheckpointInterval time.Duration
	CheckpointDir      string
	MaxConnections     int
	// Guardian holds the settings that go to the Guardian as they are. The server adds the rest.
	Guardian guardian.Config

	LogLevel  slog.Level
	LogFormat string
	OCSFFile  string

	// Key is the agent's key in the environment, or nil.
	Key *keyring.Key
	// Getenv reads the environment that was resolved. Until then it finds nothing.
	Getenv func(string) string

	// Automatic is true if a hook has started the server, and no person.
	Automatic bool

	overrides []Override
	flags     *pflag.FlagSet
	given     map[string]bool // given holds the names that the environment or the file has set.
}

// New returns the defaults.
func New() *Settings {
	s := &Settings{flags: pflag.NewFlagSet("", pflag.ContinueOnError), given: map[string]bool{}}
	s.Getenv = func(string) string { return "" }
	f, g := s.flags, &s.Guardian
	f.SortFlags = false
	f.StringVar(&s.Config, "config", "", "a YAML `file` of settings")
	f.StringVar(&s.DataDir, "data-dir", "",
		"the `folder` of keys and the SQLite file (default: guardian in the user's state folder)")
	f.StringVar(&s.DatabaseURL, "database-url", "", "a Postgres `URL` (default: SQLite)")

	define(f, &s.Listen, "listen", "127.0.0.1:8787", parseAddress, "the `address` of the ACS endpoint")
	define(f, &s.AdminListen, "admin-listen", "127.0.0.1:8788", parseAddressOrOff,
		"the `address` of the admin listener, or off")
	define(f, &s.AdminURL, "admin-url", "", parseURL,
		"the `URL` by which people reach the admin listener (default: its address)")
	define(f, &s.WebhookURL, "webhook-url", "", parseURL, "announce each new approval to this `URL`")
	f.StringVar(&s.TLSCert, "tls-cert", "", "serve HTTPS with the certificate in this PEM `file`")
	f.StringVar(&s.TLSKey, "tls-key", "", "the PEM `file` of that certificate's key")
	f.BoolVar(&s.Stdio, "stdio", false, "serve on standard input and output instead")

	f.StringArrayVar(&s.Policy, "policy", []string{"builtin:default"},
		"a file, a folder or builtin:NAME; repeat it for several `source`s "+
			"(if unset, the user's policy folder is added)")
	defineList(f, &g.Profiles, "profiles", choice(handshake.Profiles...),
		"the ACS `profiles` to accept (default: all that are usable)")
	retentions := choice(redact.RetainFull, redact.RetainMasked, redact.RetainNone)
	define(f, &g.Retain, "retain", redact.RetainMasked, retentions, "`what` to keep of a payload: full, masked or none")
	defineList(f, &g.Mask, "mask", redact.ParseMask,
		"also hide the arguments of this `name`, or what is at this JSON pointer; repeat it for several")
	f.BoolVar(&g.Observe, "observe", false, "record the policy's verdicts without enforcing them")
	define(f, &g.Pin, "pin", pins.FirstSight, choice(pins.FirstSight, pins.OnApproval),
		"`when` to pin a new MCP tool: at first-sight, or on approval")

	define(f, &s.CheckpointInterval, "checkpoint-interval", audit.DefaultSealInterval, parseDuration,
		"the `time` between seals of the log")
	f.StringVar(&s.CheckpointDir, "checkpoint-dir", "",
		"write each checkpoint to this `folder` too, for keeping elsewhere")

	define(f, &g.SkewWindow, "skew-window", guardian.DefaultSkewWindow, parseDuration,
		"the `time` by which a request's timestamp may be off")
	define(f, &g.MaxBytes, "max-request-bytes", guardian.DefaultMaxBytes, between(1<<10, 64<<20),
		"the `size` of the largest message")
	define(f, &g.MaxInFlight, "max-in-flight", guardian.DefaultMaxInFlight, between(1, 1<<20),
		"deny steps beyond this `number` at once")
	define(f, &g.MaxKeyInFlight, "max-key-in-flight", 0, between(1, 1<<20),
		"deny one key's steps beyond this `number` at once (default: half of max-in-flight)")
	define(f, &g.MaxKeyRate, "max-key-rate", 0, between(0, 1<<20),
		"deny one key's steps beyond this `number` a second (default: no limit)")
	define(f, &s.MaxConnections, "max-connections", transport.DefaultMaxConnections, between(16, 1<<20),
		"close the longest idle connections beyond this `number`")
	define(f, (*byteSize)(&g.MaxMemory), "max-memory", guardian.DefaultMaxMemory, parseMemory,
		"the `size` of memory to stay within, in MiB or GiB")
	define(f, &g.MaxDeferrals, "max-deferrals", guardian.DefaultMaxDeferrals, between(1, 1<<20),
		"deny a session's deferrals beyond this `number`")

	define(f, &s.LogLevel, "log-level", slog.LevelInfo, parseLevel,
		"the lowest `level` to log: debug, info, warn or error")
	f.Lookup("log-level").DefValue = "info"
	define(f, &s.LogFormat, "log-format", "auto", choice("auto", "text", "json"),
		"the `format` of logs: text, json, or auto for text on a terminal")
	f.StringVar(&s.OCSFFile, "ocsf-file", "", "append OCSF events to this `file`, as JSON Lines")
	return s
}

// Bind offers the named settings as flags of a command; with no names, all.
func (s *Settings) Bind(flags *pflag.FlagSet, names ...string) {
	s.flags.VisitAll(func(f *pflag.Flag) {
		if names == nil || slices.Contains(names, f.Name) {
			flags.AddFlag(f)
		}
	})
}

// Resolve fills in what the flags left open, and checks the whole.
func (s *Settings) Resolve(getenv func(string) string) (err error) {
	if err := s.readEnvironment(getenv); err != nil {
		return err
	}
	if s.IsSet("config") && s.Config == "" {
		return errors.New("--config is empty; give a file, or leave the flag out")
	}
	if err := s.noteOverrides(); err != nil {
		return err
	}
	s.Config = fromHome(s.Config)
	if s.Config != "" {
		if err := s.readFile(); err != nil {
			return err
		}
	}
	s.Getenv, s.PolicyFolder = getenv, defaultPolicyFolder(getenv)
	for _, path := range []*string{&s.DataDir, &s.TLSCert, &s.TLSKey, &s.OCSFFile, &s.CheckpointDir} {
		*path = fromHome(*path)
	}
	for i, source := range s.Policy {
		if source == "" {
			return errors.New("a --policy is empty; give a file, a folder or builtin:NAME")
		}
		s.Policy[i] = fromHome(source)
	}
	if (s.TLSCert == "") != (s.TLSKey == "") {
		return errors.New("tls-cert and tls-key go together; give both or neither")
	}
	if s.DataDir == "" {
		s.DataDir, err = DefaultDataDir(getenv)
	}
	if err == nil {
		s.DataDir, err = filepath.Abs(s.DataDir)
	}
	if err == nil {
		s.Key, err = keyring.FromEnv(getenv)
	}
	return err
}

// DefaultDataDir returns the data folder for when none is set.
func DefaultDataDir(getenv func(string) string) (string, error) {
	if state := getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "guardian"), nil
	}
	home, err := homeFolder()
	if err != nil {
		return "", fmt.Errorf("there is no default data folder (%w); give --data-dir", err)
	}
	return filepath.Join(home, ".local", "state", "guardian"), nil
}

// IsSet reports whether the named setting was given in any way.
func (s *Settings) IsSet(name string) bool { return s.flags.Lookup(name).Changed || s.given[name] }

// Store returns where the store is.
func (s *Settings) Store() store.Location { return store.Location{URL: s.DatabaseURL, Dir: s.DataDir} }

// StoreCommand returns a command line with the flag that leads it to the same store.
func (s *Settings) StoreCommand(command string) string {
	switch {
	case s.Config != "":
		return command + " --config " + inert.Shell(s.Config)
	case s.DatabaseURL != "":
		return command + " --database-url URL" // the real one may hold a password
	case s.IsSet("data-dir"):
		return command + " --data-dir " + inert.Shell(s.DataDir)
	}
	return command
}

// Keys returns where the keys are.
func (s *Settings) Keys() keyring.Dir { return keyring.Dir(s.DataDir) }

// URL returns how this machine reaches a listener at address.
func (s *Settings) URL(address string) string {
	host, port, _ := net.SplitHostPort(address) // checked when it was set
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	if s.TLSCert != "" {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}
