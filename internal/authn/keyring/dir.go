package keyring

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/text/bom"
	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/internal/text/wholefile"
	"github.com/guardian/guardian/pkg/acs"
)

// A Dir is a data folder. Replicas may share one.
type Dir string

// firstKey is the file of the key that serve makes. No id is escaped to it.
const firstKey = "@first.json"

func (d Dir) agents() string { return filepath.Join(string(d), "keys") }

func (d Dir) fileOf(id string) string {
	name := url.QueryEscape(id)
	if rest, hidden := strings.CutPrefix(name, "."); hidden {
		name = "%2E" + rest
	}
	return filepath.Join(d.agents(), name+".json")
}

func jsonFiles(folder string) ([]string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".json") && !strings.HasPrefix(name, ".") {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	return paths, nil
}

// Keys returns the agents' keys by id, with env among them unless it is nil.
// If some files cannot be used, it returns the other keys beside the error.
func (d Dir) Keys(env *Key) ([]*Key, error) {
	paths, err := jsonFiles(d.agents())
	errs := []error{err}
	var keys []*Key
	byID := map[string]*Key{}
	fail := func(format string, args ...any) { errs = append(errs, fmt.Errorf(format, args...)) }
	for _, path := range paths {
		k, err := readKey(path)
		switch {
		case err != nil:
			fail("key file %s: %w; correct it or remove it", path, err)
		case byID[k.ID] != nil:
			fail("%s and %s both hold the key %q; remove one", byID[k.ID].file, path, k.ID)
		default:
			keys, byID[k.ID] = append(keys, k), k
		}
	}
	if env != nil {
		if stored := byID[env.ID]; stored == nil {
			keys = append(keys, env)
		} else if stored.Revoked.IsZero() && !stored.sameAs(env) {
			fail("the environment and %s hold different secrets for the key %q; give one another id",
				stored.file, env.ID)
		}
	}
	slices.SortFunc(keys, func(a, b *Key) int { return strings.Compare(a.ID, b.ID) })
	return keys, errors.Join(errs...)
}

// Find returns an agent's key, or nil. Another key's damaged file does not stop it.
func (d Dir) Find(id string, env *Key) *Key {
	keys, _ := d.Keys(env)
	return withID(keys, id)
}

func readKey(path string) (*Key, error) {
	k := &Key{file: path}
	if err := readJSON(path, k); err != nil {
		return nil, err
	}
	return k, k.prepare()
}

func readJSON(path string, v any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// The decoder's own error may quote the secret, so it is not passed on.
	err = json.Unmarshal(bom.Trim(data), v, json.RejectUnknownMembers(true))
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("the member %s is unknown or has the wrong form", semantic.JSONPointer)
	}
	if err != nil {
		return errors.New("it is not JSON")
	}
	return nil
}

// Add stores a new key with no record, as suits a folder that will be thrown away.
func (d Dir) Add(k *Key) error { return d.AddRecorded(k, func() error { return nil }) }

// AddRecorded stores a new key. It calls record once the key is checked and its file is
// drafted, and puts the key in force only if that succeeds.
func (d Dir) AddRecorded(k *Key, record func() error) error {
	if err := d.admit(k); err != nil {
		return input.Invalid(err)
	}
	return k.save(linkAfter(record))
}

// A publisher gives a drafted file its name, as [wholefile.Write] describes.
type publisher = func(draft, path string) error

// linkAfter publishes a new file only once record has succeeded.
func linkAfter(record func() error) publisher {
	return func(draft, path string) error {
		if err := record(); err != nil {
			return err
		}
		return os.Link(draft, path)
	}
}

// admit checks that k can join the keys in d, and completes it.
func (d Dir) admit(k *Key) error {
	if !k.NotAfter.IsZero() && !k.NotAfter.After(k.NotBefore) {
		return errors.New("the key would never be valid; not-after must come after not-before")
	}
	if own, _ := d.Identity(); own.Find(k.ID) != nil {
		return fmt.Errorf("%q names one of Guardian's own keys; choose another id", k.ID)
	}
	keys, err := d.Keys(nil)
	if err != nil {
		return err
	}
	if withID(keys, k.ID) != nil {
		return fmt.Errorf("there is a key %q already, and ids are never reused; choose another", k.ID)
	}
	k.succeed(keys)
	k.file, k.Created = d.fileOf(k.ID), time.Now().UTC().Truncate(time.Second)
	return k.prepare()
}

// AddFirst makes a key under a random id. If another process does so at the same
// time, both get the same key.
func (d Dir) AddFirst() (*Key, error) {
	k := &Key{
		ID:        fmt.Sprintf("key-%x", random(6)),
		Algorithm: acs.HMACSHA256,
		Secret:    NewSecret(),
		Created:   time.Now().UTC().Truncate(time.Second),
		file:      filepath.Join(d.agents(), firstKey),
	}
	if err := k.save(os.Link); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return readKey(k.file)
}

// Revoke takes the secret out of the file of k. The file stays, and keeps its id in use.
func (k *Key) Revoke(at time.Time) error {
	k.Secret, k.Revoked, k.wire = nil, at, nil
	if k.file == "" {
		return nil
	}
	return k.save(os.Rename)
}

// Expire ends the validity of k at a time.
func (k *Key) Expire(at time.Time) error {
	k.NotAfter = at
	return k.save(os.Rename)
}

func (k *Key) save(publish publisher) error {
	if err := k.prepare(); err != nil {
		return err
	}
	return writeJSON(k.file, k, publish)
}

func writeJSON(path string, v any, publish publisher) error {
	data, err := json.Marshal(v, jsontext.Multiline(true), json.Deterministic(true))
	if err != nil {
		return err
	}
	return writeFile(path, append(data, '\n'), publish)
}

// ForClient returns the key with which this machine's client verbs sign: the
// named one, else env, else the one that serve made, else the only one.
func (d Dir) ForClient(id string, env *Key) (*Key, error) {
	if env != nil && (id == "" || id == env.ID) {
		return env, nil
	}
	keys, err := d.Keys(nil)
	if err != nil {
		return nil, err
	}
	keys = slices.DeleteFunc(keys, func(k *Key) bool {
		wanted := k.ID == id || id == "" && k.Status(time.Now()) == Active
		return k.Secret == nil || !wanted
	})
	first := slices.IndexFunc(keys, func(k *Key) bool { return filepath.Base(k.file) == firstKey })
	switch {
	case first >= 0 || len(keys) == 1:
		return keys[max(first, 0)], nil
	case id != "":
		return nil, fmt.Errorf("%s holds no usable key %q; see `guardian keys list`", d, id)
	case len(keys) == 0:
		return nil, fmt.Errorf("%s holds no key; run `guardian serve` first, "+
			"or set ACS_HMAC_KEY_ID and ACS_HMAC_SECRET", d)
	}
	return nil, fmt.Errorf("%s holds several keys; choose one with --key ID", d)
}

// Own returns one of Guardian's own secrets, which it makes on first use.
func (d Dir) Own(name string, size int) ([]byte, error) {
	path := filepath.Join(string(d), name+".key")
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		err := writeFile(path, fmt.Appendf(nil, "%x\n", random(size)), os.Link)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var secret []byte
	_, err = fmt.Sscanf(string(bytes.TrimSpace(bom.Trim(data))), "%x", &secret)
	if err != nil || len(secret) != size {
		return nil, fmt.Errorf("%s must hold %d hexadecimal digits; restore it from a backup", path, 2*size)
	}
	return secret, nil
}

// writeFile is [wholefile.Write] for a private file in a private folder.
func writeFile(path string, data []byte, publish publisher) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return wholefile.Write(path, data, 0o600, publish)
}
