// Package settings gathers Guardian's settings from flags, the environment and
// a YAML file, in that order of precedence. Each is defined once, as a flag.
package settings

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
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

	Policy   []string
	Profiles []string
	Retain   redact.Retention
	Masks    []redact.Mask
	Observe  bool
	Pin      pins.Mode

	CheckpointInterval time.Duration
	CheckpointDir      string

	SkewWindow      time.Duration
	MaxRequestBytes int
	MaxInFlight     int
	MaxKeyInFlight  int
	MaxKeyRate      int
	MaxConnections  int
	MaxMemory       Size
	MaxDeferrals    int

	LogLevel  slog.Level
	LogFormat string
	OCSFFile  string

	// Key is the agent's key in the environment, or nil.
	Key *keyring.Key
	// Getenv reads the environment that was resolved. Until then it finds nothing.
	Getenv func(string) string

	flags *pflag.FlagSet
	given map[string]bool // by the environment or the file
}

// New returns the defaults.
func New() *Settings {
	s := &Settings{flags: pflag.NewFlagSet("", pflag.ContinueOnError), given: map[string]bool{}}
	s.Getenv = func(string) string { return "" }
	f := s.flags
	f.SortFlags = false
	f.StringVar(&s.Config, "config", "", "a YAML `file` of settings")
	f.StringVar(&s.DataDir, "data-dir", "", "the `folder` of keys and the SQLite file (default: guardian in the user's state folder)")
	f.StringVar(&s.DatabaseURL, "database-url", "", "a Postgres `URL` (default: SQLite)")

	f.Var(checked(&s.Listen, "127.0.0.1:8787", parseAddress), "listen", "the `address` of the ACS endpoint")
	f.Var(checked(&s.AdminListen, "127.0.0.1:8788", orOff(parseAddress)), "admin-listen", "the `address` of the admin listener, or off")
	f.Var(checked(&s.AdminURL, "", parseURL), "admin-url", "the `URL` by which people reach the admin listener (default: its address)")
	f.Var(checked(&s.WebhookURL, "", parseURL), "webhook-url", "announce each new approval to this `URL`")
	f.StringVar(&s.TLSCert, "tls-cert", "", "serve HTTPS with the certificate in this PEM `file`")
	f.StringVar(&s.TLSKey, "tls-key", "", "the PEM `file` of that certificate's key")
	f.BoolVar(&s.Stdio, "stdio", false, "serve on standard input and output instead")

	f.StringArrayVar(&s.Policy, "policy", []string{"builtin:default"}, "a file, a folder or builtin:NAME; repeat it for several `source`s")
	f.Var(listOf(&s.Profiles, choice(handshake.Profiles...)), "profiles", "the ACS `profiles` to accept (default: all that are usable)")
	f.Var(checked(&s.Retain, redact.RetainMasked, choice(redact.RetainFull, redact.RetainMasked, redact.RetainNone)),
		"retain", "`what` to keep of a payload: full, masked or none")
	f.Var(listOf(new([]string), s.addMask), "mask", "also hide the arguments of this `name`, or what is at this JSON pointer; repeat it for several")
	f.BoolVar(&s.Observe, "observe", false, "record the policy's verdicts without enforcing them")
	f.Var(checked(&s.Pin, pins.FirstSight, choice(pins.FirstSight, pins.OnApproval)), "pin", "`when` to pin a new MCP tool: at first-sight, or on approval")

	f.Var(checked(&s.CheckpointInterval, audit.DefaultSealInterval, parseDuration), "checkpoint-interval", "the `time` between seals of the log")
	f.StringVar(&s.CheckpointDir, "checkpoint-dir", "", "write each checkpoint to this `folder` too, for keeping elsewhere")

	f.Var(checked(&s.SkewWindow, guardian.DefaultSkewWindow, parseDuration), "skew-window", "the `time` by which a request's timestamp may be off")
	f.Var(checked(&s.MaxRequestBytes, guardian.DefaultMaxBytes, between(1<<10, 64<<20)), "max-request-bytes", "the `size` of the largest message")
	f.Var(checked(&s.MaxInFlight, guardian.DefaultMaxInFlight, between(1, 1<<20)), "max-in-flight", "deny steps beyond this `number` at once")
	f.Var(checked(&s.MaxKeyInFlight, 0, between(1, 1<<20)), "max-key-in-flight", "deny one key's steps beyond this `number` at once (default: half of max-in-flight)")
	f.Var(checked(&s.MaxKeyRate, 0, between(0, 1<<20)), "max-key-rate", "deny one key's steps beyond this `number` a second (default: no limit)")
	f.Var(checked(&s.MaxConnections, transport.DefaultMaxConnections, between(16, 1<<20)), "max-connections", "close the longest idle connections beyond this `number`")
	f.Var(checked(&s.MaxMemory, guardian.DefaultMaxMemory, parseMemory), "max-memory", "the `size` of memory to stay within, in MiB or GiB")
	f.Var(checked(&s.MaxDeferrals, guardian.DefaultMaxDeferrals, between(1, 1<<20)), "max-deferrals", "deny a session's deferrals beyond this `number`")

	f.Var(checked(&s.LogLevel, slog.LevelInfo, parseLevel), "log-level", "the lowest `level` to log: debug, info, warn or error")
	f.Var(checked(&s.LogFormat, "auto", choice("auto", "text", "json")), "log-format", "the `format` of logs: text, json, or auto for text on a terminal")
	f.StringVar(&s.OCSFFile, "ocsf-file", "", "append OCSF events to this `file`, as JSON Lines")
	return s
}

func (s *Settings) addMask(text string) (string, error) {
	mask, err := redact.ParseMask(text)
	s.Masks = append(s.Masks, mask)
	return text, err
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
	s.Config = fromHome(s.Config)
	if s.Config != "" {
		if err := s.readFile(); err != nil {
			return err
		}
	}
	s.DataDir, s.TLSCert, s.TLSKey = fromHome(s.DataDir), fromHome(s.TLSCert), fromHome(s.TLSKey)
	s.OCSFFile, s.Getenv = fromHome(s.OCSFFile), getenv
	s.CheckpointDir = fromHome(s.CheckpointDir)
	for i, source := range s.Policy {
		if s.Policy[i] = fromHome(source); source == "" {
			return errors.New("a --policy is empty; give a file, a folder or builtin:NAME")
		}
	}
	if (s.TLSCert == "") != (s.TLSKey == "") {
		return errors.New("tls-cert and tls-key go together; give both or neither")
	}
	if s.DataDir == "" {
		if s.DataDir, err = DefaultDataDir(getenv); err != nil {
			return err
		}
	}
	if s.DataDir, err = filepath.Abs(s.DataDir); err != nil {
		return err
	}
	s.Key, err = keyring.FromEnv(getenv)
	return err
}

// DefaultDataDir returns the data folder for when none is set.
func DefaultDataDir(getenv func(string) string) (string, error) {
	if state := getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "guardian"), nil
	}
	home, err := os.UserHomeDir()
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
