package local

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/server/settings"
)

// These match the names of variables that are not settings, but that a server reads.
var (
	readAlways = regexp.MustCompile(`(?i)^(HOME|USERPROFILE|APPDATA|TE?MP|TZ|GOGC|GOMEMLIMIT|` +
		`SSL_CERT_(FILE|DIR)|(HTTPS?|NO)_PROXY|OTEL_.*)$`)
	agentKey = regexp.MustCompile(`^ACS_(HMAC|SIGNING)_`)
	proxy    = regexp.MustCompile(`(?i)_PROXY$`)

	holdsPath = regexp.MustCompile(`(FILE|_CERTIFICATE|_CLIENT_KEY|^PGSSL(CERT|KEY|ROOTCERT))$`)
	// holdsSecret is not tried on the names that hold a path.
	holdsSecret = regexp.MustCompile(`(SECRET|PASSWORD|HEADERS|_KEY)$`)
)

var (
	password = regexp.MustCompile(`(?i)password\s*=|^(\w+://)?[^/]*:[^/\\].*@`)
	// webhookToken matches what may be the token in a webhook's URL.
	webhookToken = regexp.MustCompile(`[?@]|://[^/]*/.*[\w-]{16}`)
)

// serverVariables returns the variables of this process that matter to a server with these settings.
func serverVariables(config *settings.Settings) map[string]string {
	variables := map[string]string{}
	if config.PolicyFolder != "" { // This leads to the same folder on every system.
		variables["XDG_CONFIG_HOME"] = filepath.Dir(filepath.Dir(config.PolicyFolder))
	}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		matters := readAlways.MatchString(name) || agentKey.MatchString(name) ||
			config.DatabaseURL != "" && strings.HasPrefix(name, "PG") ||
			config.WebhookURL != "" && name == "GUARDIAN_WEBHOOK_SECRET"
		if matters && value != "" {
			variables[name] = value
		}
	}
	return variables
}

func isSecret(name, value string) bool {
	return holdsSecret.MatchString(name) || password.MatchString(value) || secret.Mask(value) != value ||
		name == "GUARDIAN_WEBHOOK_URL" && webhookToken.MatchString(value)
}

// addVariables saves variables, with paths made absolute and only the digests of secrets.
func (s *savedSettings) addVariables(variables map[string]string) (err error) {
	for name, value := range variables {
		switch {
		case holdsPath.MatchString(name) && value != "system": // PGSSLROOTCERT may be that word.
			s.Variables[name], err = filepath.Abs(value)
		case isSecret(name, value):
			s.Secrets[name], err = digest(rand.Text(), value)
		default:
			s.Variables[name] = value
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// digest returns a salt and a slow hash, because the secret may be a password.
func digest(salt, secret string) (string, error) {
	const iterations = 100_000
	hash, err := pbkdf2.Key(sha256.New, secret, []byte(salt), iterations, sha256.Size)
	return fmt.Sprintf("%s:%x", salt, hash), err
}

// environment returns the saved variables. It takes a secret from this process only if that
// has the very value that was last served with, so a project cannot choose one.
func (s *savedSettings) environment() (map[string]string, error) {
	variables := maps.Clone(s.Variables)
	for _, name := range slices.Sorted(maps.Keys(s.Secrets)) {
		salt, _, _ := strings.Cut(s.Secrets[name], ":")
		value := os.Getenv(name)
		sum, _ := digest(salt, value) // What fails matches nothing.
		switch {
		case sum == s.Secrets[name]:
			variables[name] = value
		case proxy.MatchString(name): // No decision depends on it.
		case agentKey.MatchString(name): // Hooks then sign with a key from the folder.
			maps.DeleteFunc(variables, func(name, _ string) bool { return agentKey.MatchString(name) })
		default:
			return nil, fmt.Errorf("it was last served with a secret in %s or its flag, and secrets are "+
				"not saved; keep `guardian serve` running yourself, or set that variable here too", name)
		}
	}
	return variables, nil
}
