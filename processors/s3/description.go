package s3

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/httpclient"
)

// The kinds of Content-Disposition.
const (
	inline     = "inline"
	attachment = "attachment"
)

// description is all that PutS3Object stores with an object besides its content.
type description struct {
	contentType, cacheControl, tagPrefix, acl flowfile.Value[string]
	disposition, storageClass, encryption     string
	removeTagPrefix                           bool
	metadata                                  []flowfile.Named[flowfile.Value[string]]
	grants                                    [5]grant
}

type grant struct {
	header string
	users  flowfile.Value[string]
}

func (d *description) properties() []*flowfile.Property {
	class := func(name string, old ...string) flowfile.Option[string] {
		return flowfile.Opt(name, name).Alias(old...)
	}
	granting := func(g *grant, key, attribute, permission string) *flowfile.Property {
		g.header = "X-Amz-Grant-" + permission
		return flowfile.Expression(&g.users, key).Default("${s3.permissions." + attribute + ".users}").
			Doc("The user IDs or e-mail addresses, separated by commas, that are granted " + strings.ToLower(permission) + ".")
	}
	return []*flowfile.Property{
		flowfile.Expression(&d.contentType, "Content Type").Doc("The object's media type, if not application/octet-stream."),
		flowfile.OneOf(&d.disposition, "Content Disposition", inline, attachment).Doc("How a browser should treat the object. If unset, the header holds the filename."),
		flowfile.Expression(&d.cacheControl, "Cache Control").Doc("The object's Cache-Control header."),
		flowfile.Choice(&d.storageClass, "Storage Class", class("STANDARD"), class("REDUCED_REDUNDANCY", "ReducedRedundancy"),
			class("STANDARD_IA", "StandardInfrequentAccess"), class("ONEZONE_IA", "OneZoneInfrequentAccess"), class("INTELLIGENT_TIERING", "IntelligentTiering"),
			class("GLACIER"), class("GLACIER_IR", "GlacierInstantRetrieval"), class("DEEP_ARCHIVE", "DeepArchive"), class("OUTPOSTS"), class("SNOW"),
		).Default("STANDARD").Doc("How S3 keeps and bills the object."),
		flowfile.Choice(&d.encryption, "Server Side Encryption", flowfile.Opt("None", ""), flowfile.Opt("AES256", "AES256")).
			Alias("server-side-encryption").Default("None").Retired().Doc("Have S3 encrypt the object with a key of its own."),
		flowfile.Expression(&d.tagPrefix, "Object Tags Prefix").Alias("s3-object-tags-prefix").Doc("Attributes whose names begin with this become tags."),
		flowfile.Bool(&d.removeTagPrefix, "Remove Tag Prefix").Alias("s3-object-remove-tags-prefix").Default("false").Doc("Leave that prefix out of the tags' names."),
		flowfile.PerFile(&d.acl, "Canned ACL", parseACL).Alias("canned-acl").Default("${s3.permissions.cannedacl}").
			Doc("A ready-made access list, such as BucketOwnerFullControl. It applies when no list of users is given."),
		granting(&d.grants[0], "FullControl User List", "full", "Full-Control"),
		granting(&d.grants[1], "Read Permission User List", "read", "Read"),
		granting(&d.grants[2], "Read ACL User List", "readacl", "Read-Acp"),
		granting(&d.grants[3], "Write ACL User List", "writeacl", "Write-Acp"),
		granting(&d.grants[4], "Write Permission User List", "write", "Write").Retired(),
		flowfile.JavaOnly("Owner").Retired().Doc("S3 takes no owner with an upload."),
		flowfile.JavaOnly("Expiration Time Rule").Retired().Doc("S3 takes no rule with an upload."),
		flowfile.Dynamic(&d.metadata, "Metadata name", flowfile.Expression).Doc("An entry of the object's user metadata."),
	}
}

// parseACL takes NiFi's spelling or S3's.
func parseACL(text string) (string, error) {
	text = strings.TrimSpace(text)
	for _, acl := range []string{"", "private", "public-read", "public-read-write", "authenticated-read", "bucket-owner-read", "bucket-owner-full-control", "aws-exec-read"} {
		if text == acl || strings.EqualFold(text, strings.ReplaceAll(acl, "-", "")) {
			return acl, nil
		}
	}
	return "", fmt.Errorf("%q is not a canned ACL, such as Private or BucketOwnerFullControl", text)
}

// describe returns the headers of an upload, and the attributes that tell of them once it has succeeded.
func (d *description) describe(f flowfile.File) (header http.Header, attributes map[string]string, err error) {
	value := func(v *flowfile.Value[string]) string {
		text, problem := v.For(f)
		err = errors.Join(err, problem)
		return text
	}
	header = http.Header{}
	set := func(name, value string) {
		if value != "" {
			err = errors.Join(err, httpclient.CheckField(name, value))
			header.Set(name, value)
		}
	}
	filename, disposition := url.QueryEscape(f.Get(flowfile.Filename)), d.disposition
	if disposition == attachment {
		disposition += `; filename="` + filename + `"`
	}
	contentType, cacheControl := value(&d.contentType), value(&d.cacheControl)
	set("Content-Type", cmp.Or(contentType, "application/octet-stream"))
	set("Cache-Control", cacheControl)
	set("Content-Disposition", cmp.Or(disposition, filename))
	set(encryptionHeader, d.encryption)
	set("X-Amz-Storage-Class", d.storageClass)
	if d.tagPrefix.IsSet() {
		set("X-Amz-Tagging", d.tags(f, value(&d.tagPrefix)))
	}
	acl := value(&d.acl)
	for i := range d.grants {
		if users := grantees(value(&d.grants[i].users)); users != "" {
			set(d.grants[i].header, users)
			acl = ""
		}
	}
	set("X-Amz-Acl", acl)
	var lines []string
	for i := range d.metadata {
		name, text := d.metadata[i].Name, value(&d.metadata[i].Value)
		err = errors.Join(err, httpclient.CheckField(metadataPrefix+name, ""))
		header.Set(metadataPrefix+name, mime.QEncoding.Encode("UTF-8", text))
		lines = append(lines, name+"="+text)
	}
	return header, map[string]string{
		"s3.contenttype": contentType, "s3.cachecontrol": cacheControl, "s3.contentdisposition": disposition,
		"s3.storeClass": d.storageClass, "s3.usermetadata": strings.Join(lines, "\n"),
	}, err
}

func (d *description) tags(f flowfile.File, prefix string) string {
	var tags []string
	for name, value := range f.Attributes() {
		if rest, found := strings.CutPrefix(name, prefix); found && prefix != "" {
			if d.removeTagPrefix {
				name = rest
			}
			tags = append(tags, escape(name)+"="+escape(value))
		}
	}
	return strings.Join(tags, "&")
}

func grantees(list string) string {
	var users []string
	for user := range strings.SplitSeq(list, ",") {
		if user = strings.TrimSpace(user); strings.Contains(user, "@") {
			users = append(users, fmt.Sprintf("emailAddress=%q", user))
		} else if user != "" {
			users = append(users, fmt.Sprintf("id=%q", user))
		}
	}
	return strings.Join(users, ", ")
}
