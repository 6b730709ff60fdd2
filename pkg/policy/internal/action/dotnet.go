package action

import (
	"cmp"
	"strings"

	"github.com/guardian/guardian/pkg/policy/internal/powershell"
)

// dotnetCalls holds the cmdlet that does what a .NET method does, by the last word of the
// method's type and its name. A name alone is a method of any object. In the cmdlet's
// arguments, 0 is the object and 1 and 2 are those of the method.
var dotnetCalls = byWord(map[string]string{
	"file.delete filesystem.deletefile .deletefile":                       "remove-item 1",
	"directory.delete filesystem.deletedirectory .deletefolder":           "remove-item -recurse 1",
	"file.move directory.move filesystem.movedirectory":                   "move-item 1 2",
	"file.copy filesystem.copydirectory":                                  "copy-item 1 2",
	"directory.createdirectory file.create file.createtext":               "new-item 1",
	"file.writealltext file.writealllines file.writeallbytes":             "set-content 1 2",
	"file.appendalltext file.appendalllines":                              "add-content 1 2",
	"file.openwrite streamwriter.new":                                     "set-content 1",
	"file.readalltext file.readalllines file.readallbytes file.readlines": "get-content 1",
	"file.open file.openread file.opentext streamreader.new":              "get-content 1",
	"directory.getfiles directory.enumeratefiles":                         "get-childitem 1 2",
	"directory.getdirectories directory.enumeratedirectories":             "get-childitem 1 2",
	"directoryinfo.new fileinfo.new path.getfullpath":                     "get-item 1",
	"directory.getcurrentdirectory":                                       "get-location",
	"path.gettempfilename":                                                "new-temporaryfile",
	"environment.getenvironmentvariables":                                 "printenv",
	"process.start .shellexecute":                                         "start-process 1 2",
	"assembly.load .invokescript .addscript":                              "invoke-expression 1",
	".deletesubkeytree":                                                   "reg delete 1",

	".delete":                   "remove-item -recurse 0",
	".moveto":                   "move-item 0 1",
	".opentext .openread":       "get-content 0",
	".getfiles .getdirectories": "get-childitem 0 1",

	".downloadstring .downloaddata .getstringasync .getbytearrayasync": "invoke-webrequest 1",
	".downloadfile": "invoke-webrequest 1 -outfile 2",
	".uploadfile":   "invoke-webrequest 1 -infile 2",
	".uploadstring .uploaddata .uploadvalues .postasync": "invoke-webrequest 1 -body 2",
})

func byWord(table map[string]string) map[string]string {
	all := map[string]string{}
	for words, value := range table {
		for word := range strings.FieldsSeq(words) {
			all[word] = value
		}
	}
	return all
}

// specialFolders holds what [Environment]::GetFolderPath returns below the home folder.
var specialFolders = map[string]string{
	"userprofile": "", "desktop": "/Desktop", "mydocuments": "/Documents", "personal": "/Documents",
	"mypictures": "/Pictures", "mymusic": "/Music", "myvideos": "/Videos",
	"applicationdata": "/AppData/Roaming", "localapplicationdata": "/AppData/Local",
}

// method records what a call of a .NET method does, and returns its value.
func (ps *psShell) method(object psValue, name string, args []psValue) psValue {
	class, isType := strings.CutSuffix(object.one(), "]")
	if !isType || !strings.HasPrefix(class, "[") {
		class = ""
	}
	name = class[strings.LastIndexAny(class, "[.")+1:] + "." + name
	values := append(append([]psValue{object}, args...), psValue{}, psValue{})
	first := values[1]

	switch name {
	case "path.combine", "path.join":
		return ps.joinPaths(args)
	case "path.gettemppath":
		return psText(ps.windowsVariable("TEMP") + "/")
	case "path.getrandomfilename", "guid.newguid":
		return psText("XXXXXXXX") // a name that leads to no other folder
	case "convert.frombase64string", "convert.fromhexstring":
		return psText(blur(first.texts...) + decodedMark)
	case ".trimend":
		if strings.Trim(first.lines(), "\\/\n") == "" {
			return object
		}
	case "environment.getenvironmentvariable":
		return psText(ps.windowsVariable(first.one()))
	case "environment.expandenvironmentvariables":
		return psText(ps.expandPercents(first.one()))
	case "environment.getfolderpath":
		if folder, ok := specialFolders[strings.ToLower(first.one())]; ok {
			return psText(home + folder)
		}
	case "scriptblock.create", ".newscriptblock":
		ps.run([]string{"invoke-expression", first.one()}, psValue{})
		return ps.eval(&powershell.Node{Kind: powershell.Block, Kids: ps.parse(first.one()).Kids})
	case ".invoke", ".foreach", ".where":
		if block := cmp.Or(object.block, first.block); block != nil {
			v := ps.invoke(block, nil, object)
			if name == ".where" {
				return object.mapped(someOf)
			}
			return v
		}
		if name == ".foreach" && first.one() != "" {
			return ps.method(object, strings.ToLower(first.one()), args[1:])
		}
	case ".tostring", ".trim", ".tolower", ".toupper", ".getnewclosure":
		if len(args) == 0 {
			return object
		}
	}
	if !known(name) {
		ps.markIncomplete()
	}
	words := strings.Fields(dotnetCalls[name])
	if len(words) == 0 {
		var all psValue
		for _, v := range values {
			all = all.with(v)
		}
		return all.blur()
	}
	// Delete takes what is in a folder only if its last argument says so.
	keepsContents := name == ".delete" && (len(args) == 0 || first.isOff()) ||
		name == "directory.delete" && (len(args) < 2 || args[1].isOff())
	var arguments []psArgument
	for _, word := range words[1:] {
		switch {
		case word == "-recurse" && keepsContents:
		case word[0] == '-':
			arguments = append(arguments, psArgument{name: word})
		case isNumber(word):
			arguments = append(arguments, psArgument{psValue: values[word[0]-'0']})
		default:
			arguments = append(arguments, psArgument{psValue: psText(word)})
		}
	}
	return ps.call(words[0], arguments, psValue{})
}

func (ps *psShell) joinPaths(parts []psValue) (v psValue) {
	for i, part := range parts {
		part = part.mapped(windowsPath)
		if i == 0 || hasDrive(part.one()) {
			v.texts = part.texts
		} else {
			v.texts = ps.combine(v.texts, "/", part.texts)
		}
	}
	return v
}
