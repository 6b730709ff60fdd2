package settings

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/guardian/guardian/internal/text/yamlfile"
)

// A parser checks a value wherever it comes from. Its error gives the remedy.
type parser[T any] func(text string) (T, error)

// define adds a setting that has a parser.
func define[T any](f *pflag.FlagSet, target *T, name string, initial T, parse parser[T], usage string) {
	*target = initial
	f.Func(name, usage, func(text string) (err error) {
		keepText(f, name, text)
		*target, err = parse(text)
		return err
	})
	f.Lookup(name).DefValue = fmt.Sprint(initial)
}

// defineList adds a setting that gathers values, repeated or between commas.
func defineList[T any](f *pflag.FlagSet, target *[]T, name string, parse parser[T], usage string) {
	f.Func(name, usage, func(text string) error {
		keepText(f, name, text)
		for item := range strings.SplitSeq(text, ",") {
			parsed, err := parse(strings.TrimSpace(item))
			if err != nil {
				return err
			}
			*target = append(*target, parsed)
		}
		return nil
	})
	f.Lookup(name).Annotations = map[string][]string{"list": nil}
}

func isList(f *pflag.Flag) bool {
	_, annotated := f.Annotations["list"]
	return annotated || f.Value.Type() == "stringArray"
}

func choice[T ~string](choices ...T) parser[T] {
	return func(text string) (T, error) {
		for _, c := range choices {
			if strings.EqualFold(text, string(c)) {
				return c, nil
			}
		}
		return "", fmt.Errorf("%q is not available; %s", text, yamlfile.Suggest(text, choices))
	}
}

func between(least, most int) parser[int] {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("it must be a whole number from %d to %d", least, most)
		}
		return n, nil
	}
}

type byteSize int

func (s byteSize) String() string { return fmt.Sprintf("%dMiB", s>>20) }

func parseMemory(text string) (byteSize, error) {
	for unit, mib := range map[string]int{"mib": 1, "gib": 1 << 10} {
		number, ok := strings.CutSuffix(strings.ToLower(text), unit)
		n, err := strconv.Atoi(strings.TrimSpace(number))
		if ok && err == nil && n > 0 && n <= (1<<20)/mib && n*mib >= 128 {
			return byteSize(n * mib << 20), nil
		}
	}
	return 0, errors.New("it must be a size from 128MiB to 1024GiB, such as 512MiB or 2GiB")
}

func parseDuration(text string) (time.Duration, error) {
	d, err := yamlfile.ParseDuration(strings.ToLower(text))
	if err != nil || d < time.Millisecond {
		return 0, errors.New("it must be a positive time, such as 500ms, 30s, 5m or 1d (a variable that ends in _MS takes the number alone)")
	}
	return d, nil
}

func parseAddress(text string) (string, error) {
	_, port, err := net.SplitHostPort(text)
	if _, bad := strconv.ParseUint(port, 10, 16); err != nil || bad != nil {
		return "", errors.New("it must be HOST:PORT, such as 127.0.0.1:8787")
	}
	return text, nil
}

func parseAddressOrOff(text string) (string, error) {
	if strings.EqualFold(text, "off") {
		return "", nil
	}
	return parseAddress(text)
}

func parseURL(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("it must be a URL that starts with http:// or https://")
	}
	return text, nil
}

func parseLevel(text string) (level slog.Level, err error) {
	if level.UnmarshalText([]byte(text)) != nil {
		return 0, errors.New("it must be debug, info, warn or error")
	}
	return level, nil
}
