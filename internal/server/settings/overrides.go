package settings

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/guardian/guardian/pkg/policy"
)

// An Override is one value that a flag or a variable gave to a setting.
type Override struct{ Name, Value string }

// Variable returns the name of the setting's variable.
func (o Override) Variable() string { return variableOf(o.Name) }

func variableOf(setting string) string {
	return "GUARDIAN_" + strings.ToUpper(strings.ReplaceAll(setting, "-", "_"))
}

// Overrides returns what flags and variables have set, with paths made absolute. As flags,
// they give the same settings in any folder and any environment.
func (s *Settings) Overrides() []Override { return s.overrides }

// noteOverrides must run before the file is read.
func (s *Settings) noteOverrides() (err error) {
	for _, f := range s.all() {
		if !s.IsSet(f.Name) {
			continue
		}
		for _, text := range textsOf(f) {
			isPath := f.Name == "config" || slices.Contains(paths, f.Name)
			if isPath && text != "" && !policy.IsBuiltin(text) {
				text, err = filepath.Abs(fromHome(text))
			}
			if err != nil {
				return err
			}
			s.overrides = append(s.overrides, Override{f.Name, text})
		}
	}
	return nil
}

// givenTexts is the annotation in which a flag with a parser keeps the texts that it was given.
const givenTexts = "given"

func keepText(f *pflag.FlagSet, name, text string) {
	_ = f.SetAnnotation(name, givenTexts, append(f.Lookup(name).Annotations[givenTexts], text)) // The flag exists.
}

func textsOf(f *pflag.Flag) []string {
	if texts, ok := f.Annotations[givenTexts]; ok {
		return texts
	}
	if list, ok := f.Value.(pflag.SliceValue); ok {
		return list.GetSlice()
	}
	return []string{f.Value.String()}
}
