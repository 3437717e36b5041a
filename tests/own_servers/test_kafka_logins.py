import pytest

from loadtest.installation import free_port


@pytest.mark.parametrize(
    ("properties", "said"),
    [
        ("sasl.mechanism=GSSAPI", "Kerberos (GSSAPI) is not supported."),
        ("sasl.username=shop", "what sasl.mechanism means when it is left out"),
        ("sasl.mechanism=AWS_MSK_IAM", "MSK's IAM authentication is not supported"),
        ("sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required;", "MSK's IAM authentication is not"),
        ("sasl.mechanism=OAUTHBEARER", "without sasl.oauthbearer.method=oidc"),
    ],
)
def test_the_doctor_names_a_login_that_is_not_supported(examine, tmp_path, properties, said):
    path = tmp_path / "kafka.properties"
    path.write_text(f"security.protocol=SASL_SSL\n{properties}\n")
    report = examine(
        kafka_servers=f"127.0.0.1:{free_port()}",
        kafka_config=str(path),
        mysql_url=f"mysql://nobody@127.0.0.1:{free_port()}/none",
    )
    assert said in report.at("problem", "kafka") and "SCRAM-SHA-512" in report.at("problem", "kafka")
