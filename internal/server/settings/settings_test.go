package settings_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/server/settings"
)

type env = map[string]string

// resolve gathers settings. A file that is not empty is saved in dir.
func resolve(t *testing.T, dir, flags string, variables env, file string) (*settings.Settings, error) {
	t.Helper()
	args := strings.Fields(flags)
	if file != "" {
		path := filepath.Join(dir, "guardian.yaml")
		if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, "--config", path)
	}
	s, set := settings.New(), pflag.NewFlagSet("", pflag.ContinueOnError)
	s.Bind(set)
	if err := set.Parse(args); err != nil {
		return nil, err
	}
	return s, s.Resolve(func(name string) string {
		if name == "XDG_STATE_HOME" {
			return "/state"
		}
		return variables[name]
	})
}

func TestDefaults(t *testing.T) {
	s, err := resolve(t, "", "", nil, "")
	if err != nil {
		t.Fatal(err)
	}
	if s.Listen != "127.0.0.1:8787" || s.AdminListen != "127.0.0.1:8788" || s.DataDir != "/state/guardian" || s.DatabaseURL != "" ||
		!slices.Equal(s.Policy, []string{"builtin:default"}) || s.Guardian.Retain != redact.RetainMasked || s.Guardian.Observe || s.Key != nil {
		t.Errorf("got %+v", s)
	}
}

func TestPrecedence(t *testing.T) {
	const file = "skew-window: 1s\npolicy: [/file/a, /file/b]\nobserve: true\n"
	all := env{"ACS_SKEW_WINDOW_MS": "2000", "GUARDIAN_SKEW_WINDOW": "3s", "GUARDIAN_POLICY": "/env/a, /env/b,", "GUARDIAN_OBSERVE": "Off"}
	for _, c := range []struct {
		name, flags string
		env         env
		skew        time.Duration
		policy      string
		observe     bool
	}{
		{"file", "", nil, time.Second, "/file/a /file/b", true},
		{"empty variables", "", env{"GUARDIAN_POLICY": "", "GUARDIAN_OBSERVE": " "}, time.Second, "/file/a /file/b", true},
		{"ACS variable", "", env{"ACS_SKEW_WINDOW_MS": "2000\r"}, 2 * time.Second, "/file/a /file/b", true},
		{"own variables", "", all, 3 * time.Second, "/env/a /env/b", false},
		{"flags", "--skew-window 4s --policy a,b --policy c --observe", all, 4 * time.Second, "a,b c", true},
	} {
		s, err := resolve(t, t.TempDir(), c.flags, c.env, file)
		if err != nil || s.Guardian.SkewWindow != c.skew || strings.Join(s.Policy, " ") != c.policy || s.Guardian.Observe != c.observe {
			t.Errorf("%s: got %+v, %v", c.name, s, err)
		}
	}
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	const plain = "listen: 127.0.0.1:9\nadmin-listen: off\nretain: none\nobserve: true\npolicy:\n  - rules\n  - builtin:coding\n"
	for name, file := range map[string]string{
		"plain":       plain,
		"BOM":         "\uFEFF" + plain,
		"CRLF":        strings.ReplaceAll(plain, "\n", "\r\n"),
		"blank lines": "\n---\n# ours\n" + strings.ReplaceAll(plain, "\n", "  \n\n"),
		"no last EOL": strings.TrimSpace(plain),
		"case":        strings.NewReplacer("admin-listen", "Admin_Listen", "off", "OFF", "none", "None", "true", "Yes").Replace(plain),
		"JSON":        `{"listen": "127.0.0.1:9", "admin-listen": "off", "retain": "none", "observe": true, "policy": ["rules", "builtin:coding"]}`,
	} {
		dir := t.TempDir()
		s, err := resolve(t, dir, "", nil, file)
		if err != nil || s.Listen != "127.0.0.1:9" || s.AdminListen != "" || s.Guardian.Retain != redact.RetainNone || !s.Guardian.Observe ||
			!slices.Equal(s.Policy, []string{filepath.Join(dir, "rules"), "builtin:coding"}) {
			t.Errorf("%s: got %+v, %v", name, s, err)
		}
	}
}

// No shell expands a tilde in a service's environment, or after an equals sign.
func TestTildeIsHome(t *testing.T) {
	t.Setenv("HOME", "/home/ada")
	s, err := resolve(t, t.TempDir(), "--policy=~/rules", env{"GUARDIAN_DATA_DIR": "~/data"}, "tls-cert: ~/c.pem\ntls-key: ~/k.pem")
	if err != nil || s.DataDir != "/home/ada/data" || s.Policy[0] != "/home/ada/rules" || s.TLSCert != "/home/ada/c.pem" {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range []struct {
		flags string
		env   env
		file  string
		want  []string
	}{
		{file: "retain: full\nlisen: :80", want: []string{"guardian.yaml:2", "listen"}},
		{file: "listen:\n", want: []string{"guardian.yaml:1", "missing"}},
		{file: "policy: []", want: []string{"guardian.yaml:1", "empty"}},
		{file: "retain: full\nretain: none", want: []string{"guardian.yaml:2"}},
		{file: "observe: maybe", want: []string{"true or false"}},
		{file: "retain: ful", flags: "--retain none", want: []string{"guardian.yaml:1", "full"}},
		{flags: "--listen 8787", want: []string{"HOST:PORT"}},
		{flags: "--profiles acs-nothing", want: []string{"acs-core"}},
		{flags: "--tls-cert c.pem", want: []string{"tls-key"}},
		{flags: "--config absent.yaml", want: []string{"absent.yaml"}},
		{flags: "--config=", want: []string{"--config", "empty"}},
		{flags: "--policy=", want: []string{"policy", "empty"}},
		{env: env{"GUARDIAN_POLICY": " , "}, want: []string{"GUARDIAN_POLICY", "empty"}},
		{env: env{"GUARDIAN_MAX_IN_FLIGHT": "0"}, want: []string{"GUARDIAN_MAX_IN_FLIGHT", "from 1"}},
		{env: env{"GUARDIAN_MAX_MEMORY": "512"}, want: []string{"GUARDIAN_MAX_MEMORY", "512MiB"}},
		{file: "max-memory: 64MiB", want: []string{"guardian.yaml:1", "from 128MiB"}},
		{flags: "--max-memory 9999999999999GiB", want: []string{"to 1024GiB"}},
		{flags: "--max-connections 1", want: []string{"from 16"}},
		{env: env{"ACS_SKEW_WINDOW_MS": "5m"}, want: []string{"ACS_SKEW_WINDOW_MS", "number alone"}},
		{env: env{"ACS_ON_DECISION_FAILURE": "proceed"}, want: []string{"only be deny"}},
		{env: env{"ACS_HMAC_KEY_ID": "k1"}, want: []string{"ACS_HMAC_SECRET"}},
	} {
		_, err := resolve(t, t.TempDir(), c.flags, c.env, c.file)
		if err == nil || slices.ContainsFunc(c.want, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAFileWithoutSettingsIsRefused(t *testing.T) {
	for _, text := range []string{"", "\r\n \r\n", "\uFEFF", "\xff\xfe", "# listen: :80\n", "---\n", "null"} {
		path := filepath.Join(t.TempDir(), "guardian.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, byFlag := resolve(t, "", "--config "+path, nil, "")
		_, byVariable := resolve(t, "", "", env{"GUARDIAN_CONFIG": path}, "")
		for _, err := range []error{byFlag, byVariable} {
			if err == nil || !strings.Contains(err.Error(), "guardian.yaml") || !strings.Contains(err.Error(), "is empty") {
				t.Errorf("%q: got %v", text, err)
			}
		}
	}
	if _, err := resolve(t, t.TempDir(), "", nil, "{}"); err != nil {
		t.Errorf("a file that asks for the defaults: %v", err)
	}
}
