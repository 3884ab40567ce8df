package s3

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

var errNoProfile = errors.New("there is no AWS profile")

// sections are the settings of a file under each [heading], or under "" before the first.
type sections map[string]map[string]string

func readSections(path string) (sections, error) {
	text, err := os.ReadFile(path)
	return parseSections(string(text)), err
}

func parseSections(text string) sections {
	all, heading := sections{}, ""
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		line = strings.TrimSpace(line)
		switch at := strings.IndexAny(line, "=:"); {
		case line == "" || strings.ContainsAny(line[:1], "#;!"):
		case line[0] == '[':
			heading, _, _ = strings.Cut(line[1:], "]")
			heading = strings.Join(strings.Fields(heading), " ")
		case at > 0:
			if all[heading] == nil {
				all[heading] = map[string]string{}
			}
			all[heading][strings.TrimSpace(line[:at])] = strings.TrimSpace(line[at+1:])
		}
	}
	return all
}

// fromFile gives keys that are read again every minute, since other programs renew such files.
func fromFile(path, id, secret, token string) aws.Credentials {
	return aws.Credentials{
		AccessKeyID: id, SecretAccessKey: secret, SessionToken: token, Source: path,
		CanExpire: true, Expires: time.Now().Add(renewBefore + time.Minute),
	}
}

func profileKeys(name string) (keys aws.Credentials, err error) {
	home, _ := os.UserHomeDir() // without one, only the variables name the files
	for _, file := range [][2]string{{"AWS_SHARED_CREDENTIALS_FILE", "credentials"}, {"AWS_CONFIG_FILE", "config"}} {
		if os.Getenv(file[0]) == "" && home == "" {
			continue
		}
		path := cmp.Or(os.Getenv(file[0]), filepath.Join(home, ".aws", file[1]))
		all, err := readSections(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return aws.Credentials{}, err
		}
		for _, settings := range []map[string]string{all[name], all["profile "+name]} {
			for _, setting := range []string{"role_arn", "sso_session", "sso_start_url", "credential_process"} {
				if settings[setting] != "" {
					return aws.Credentials{}, fmt.Errorf("the AWS profile %q uses %s, which is not supported", name, setting)
				}
			}
			if !keys.HasKeys() {
				keys = fromFile(path, settings["aws_access_key_id"], settings["aws_secret_access_key"], settings["aws_session_token"])
			}
		}
	}
	if !keys.HasKeys() {
		return keys, fmt.Errorf("%w %q with keys", errNoProfile, name)
	}
	return keys, nil
}
