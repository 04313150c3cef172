BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('v3.2.0.a');
CREATE TABLE studies (
	study_id INTEGER NOT NULL, 
	study_name VARCHAR(512) NOT NULL, 
	PRIMARY KEY (study_id)
);
INSERT INTO "studies" VALUES(1,'toy');
INSERT INTO "studies" VALUES(2,'toy-confirmation');
CREATE TABLE study_directions (
	study_direction_id INTEGER NOT NULL, 
	direction VARCHAR(8) NOT NULL, 
	study_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	PRIMARY KEY (study_direction_id), 
	UNIQUE (study_id, objective), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_directions" VALUES(1,'MINIMIZE',1,0);
INSERT INTO "study_directions" VALUES(2,'MINIMIZE',2,0);
CREATE TABLE study_system_attributes (
	study_system_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_system_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
CREATE TABLE study_user_attributes (
	study_user_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_user_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_user_attributes" VALUES(1,1,'search','{"format": 1, "id": "686e54a0", "spec": {"name": "toy", "trainer": "toy:ToyConfig", "trainer_path": null, "config": {"x": 0.9, "y": 0.9, "layers": 2, "optimiser": {"warmup": 7, "rate": 1.0}, "follows": 20.0, "fault": "none", "fault_at": 0, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.0, "ballast": 0, "data": null, "samples": 10, "pause": 0.0, "trace": null}, "search": {"x": {"low": 0.0, "high": 1.0, "log": false}, "y": {"low": 0.0, "high": 1.0, "log": false}}, "include": [], "trials": 3, "steps": 20, "evaluate_every": 10, "sampler": "tpe", "seed": 0, "asha": {"grace_steps": 2, "reduction_factor": 3}, "confirm": {"finalists": 1, "seeds": 2, "also": {}}, "resources": {"cpus": 1.0, "gpus": 0.0}, "max_hours": null, "cpu_alternative": null}, "objective": {"name": "score", "mode": "min", "protocol": "10 samples"}, "checkpoints": null, "versions": {"python": "3.11.7", "gan-tuner": "0.1.0", "torch": "2.14.1", "torchvision": "0.29.1", "torch-fidelity": "0.4.0", "timm": "1.0.32", "numpy": "2.4.6", "ray": "2.61.0", "optuna": "5.1.0", "mlflow": "3.19.0"}}');
INSERT INTO "study_user_attributes" VALUES(2,1,'score/confirmation-0_step-20_ad94f436 {}','{"value": 1.0000000000000002, "protocol": "10 samples", "metrics": {"score": 1.0000000000000002}, "fresh_noise": true, "can_export": false, "error": null}');
INSERT INTO "study_user_attributes" VALUES(3,1,'score/confirmation-1_step-20_1dd96781 {}','{"value": 1.0000000000000002, "protocol": "10 samples", "metrics": {"score": 1.0000000000000002}, "fresh_noise": true, "can_export": false, "error": null}');
INSERT INTO "study_user_attributes" VALUES(4,1,'score/confirmation-2_step-20_c56db93a {}','{"value": 0.270844716624281, "protocol": "10 samples", "metrics": {"score": 0.270844716624281}, "fresh_noise": true, "can_export": false, "error": null}');
INSERT INTO "study_user_attributes" VALUES(5,1,'score/confirmation-3_step-20_32b2923a {}','{"value": 0.270844716624281, "protocol": "10 samples", "metrics": {"score": 0.270844716624281}, "fresh_noise": true, "can_export": false, "error": null}');
INSERT INTO "study_user_attributes" VALUES(6,1,'score/confirmation-2_step-20_c56db93a test','{"value": null, "protocol": null, "metrics": {"held_out": 0.45876277303638235}, "fresh_noise": false, "can_export": false, "error": null}');
CREATE TABLE trial_heartbeats (
	trial_heartbeat_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	heartbeat DATETIME NOT NULL, 
	PRIMARY KEY (trial_heartbeat_id), 
	UNIQUE (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_intermediate_values (
	trial_intermediate_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	step INTEGER NOT NULL, 
	intermediate_value FLOAT, 
	intermediate_value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_intermediate_value_id), 
	UNIQUE (trial_id, step), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_intermediate_values" VALUES(1,1,10,9.50000000000000066613e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(2,1,20,9.00000000000000133226e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(3,2,10,2.20844716624281039996e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(4,2,20,1.70844716624281023342e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(5,3,10,4.16030751934746922948e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(6,4,10,9.50000000000000066613e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(7,4,20,9.00000000000000133226e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(8,5,10,9.50000000000000066613e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(9,5,20,9.00000000000000133226e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(10,6,10,2.20844716624281039996e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(11,6,20,1.70844716624281023342e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(12,7,10,2.20844716624281039996e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(13,7,20,1.70844716624281023342e-01,'FINITE');
CREATE TABLE trial_params (
	param_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	param_name VARCHAR(512), 
	param_value FLOAT, 
	distribution_json TEXT, 
	PRIMARY KEY (param_id), 
	UNIQUE (trial_id, param_name), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_params" VALUES(1,1,'x',0.9,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(2,1,'y',0.9,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(3,2,'x',4.58762773036382354163e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(4,2,'y',5.3213475378495722623e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(5,3,'x',7.42267112359021652423e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(6,3,'y',4.48246857600945736166e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(7,4,'x',0.9,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(8,4,'y',0.9,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(9,5,'x',0.9,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(10,5,'y',0.9,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(11,6,'x',4.58762773036382354163e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(12,6,'y',5.3213475378495722623e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(13,7,'x',4.58762773036382354163e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(14,7,'y',5.3213475378495722623e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
CREATE TABLE trial_system_attributes (
	trial_system_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_system_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_user_attributes (
	trial_user_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_user_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_user_attributes" VALUES(1,1,'trial','{"number": 0, "uid": "fc48f3c62bbd40bfb0ed19a1f817a7dc", "params": {"x": 0.9, "y": 0.9}, "settings": {"steps": 20, "seed": 0, "x": 0.9, "y": 0.9, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "none", "fault_at": 0, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.0, "ballast": 0, "data": null, "samples": 10}, "time": 1798759558.5009537, "repeats": null}');
INSERT INTO "trial_user_attributes" VALUES(2,1,'evaluation/10','{"step": 10, "value": 0.9500000000000001, "metrics": {"loss": 0.1, "score": 0.9500000000000001}, "checkpoint": "trial-0_step-10_6b056e6f", "pictures": {}, "time": 1798759558.5508795, "seconds": 0.0001886029999695893}');
INSERT INTO "trial_user_attributes" VALUES(3,1,'evaluation/20','{"step": 20, "value": 0.9000000000000001, "metrics": {"loss": 0.05, "score": 0.9000000000000001}, "checkpoint": "trial-0_step-20_0e55d30a", "pictures": {}, "time": 1798759558.5998955, "seconds": 0.00017618399988350575}');
INSERT INTO "trial_user_attributes" VALUES(4,1,'ending','{"state": "completed", "reason": null, "traceback": null, "time": 1798759558.6244235}');
INSERT INTO "trial_user_attributes" VALUES(5,2,'trial','{"number": 1, "uid": "2115007353614d139b95e8a83ac2d7c2", "params": {"x": 0.45876277303638235, "y": 0.5321347537849572}, "settings": {"steps": 20, "seed": 0, "x": 0.45876277303638235, "y": 0.5321347537849572, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "none", "fault_at": 0, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.0, "ballast": 0, "data": null, "samples": 10}, "time": 1798759558.6668382, "repeats": null}');
INSERT INTO "trial_user_attributes" VALUES(6,2,'evaluation/10','{"step": 10, "value": 0.22084471662428104, "metrics": {"loss": 0.1, "score": 0.22084471662428104}, "checkpoint": "trial-1_step-10_a671141c", "pictures": {}, "time": 1798759558.6955848, "seconds": 0.00015260899999702815}');
INSERT INTO "trial_user_attributes" VALUES(7,2,'evaluation/20','{"step": 20, "value": 0.17084471662428102, "metrics": {"loss": 0.05, "score": 0.17084471662428102}, "checkpoint": "trial-1_step-20_c86898b5", "pictures": {}, "time": 1798759558.7286243, "seconds": 0.00016604899974481668}');
INSERT INTO "trial_user_attributes" VALUES(8,2,'ending','{"state": "completed", "reason": null, "traceback": null, "time": 1798759558.7567613}');
INSERT INTO "trial_user_attributes" VALUES(9,3,'trial','{"number": 2, "uid": "36c17689e48f42288070640be779ee39", "params": {"x": 0.7422671123590217, "y": 0.44824685760094574}, "settings": {"steps": 20, "seed": 0, "x": 0.7422671123590217, "y": 0.44824685760094574, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "none", "fault_at": 0, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.0, "ballast": 0, "data": null, "samples": 10}, "time": 1798759558.7846217, "repeats": null}');
INSERT INTO "trial_user_attributes" VALUES(10,3,'evaluation/10','{"step": 10, "value": 0.4160307519347469, "metrics": {"loss": 0.1, "score": 0.4160307519347469}, "checkpoint": "trial-2_step-10_0c0d54af", "pictures": {}, "time": 1798759558.8087687, "seconds": 0.0024377690001529118}');
INSERT INTO "trial_user_attributes" VALUES(11,3,'ending','{"state": "stopped", "reason": "ranked 2 of 3 at step 10", "traceback": null, "time": 1798759558.8324718}');
INSERT INTO "trial_user_attributes" VALUES(12,4,'trial','{"number": 0, "uid": "e3505e5346bb4ca18e4c7d2aa4806275", "params": {"x": 0.9, "y": 0.9, "seed": 1000}, "settings": {"steps": 20, "seed": 1000, "x": 0.9, "y": 0.9, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "none", "fault_at": 0, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.0, "ballast": 0, "data": null, "samples": 10}, "time": 1798759558.8519332, "repeats": 0}');
INSERT INTO "trial_user_attributes" VALUES(13,4,'evaluation/10','{"step": 10, "value": 0.9500000000000001, "metrics": {"loss": 0.1, "score": 0.9500000000000001}, "checkpoint": "confirmation-0_step-10_e7e0d8c9", "pictures": {}, "time": 1798759558.8933868, "seconds": 0.002619561999836151}');
INSERT INTO "trial_user_attributes" VALUES(14,4,'evaluation/20','{"step": 20, "value": 0.9000000000000001, "metrics": {"loss": 0.05, "score": 0.9000000000000001}, "checkpoint": "confirmation-0_step-20_ad94f436", "pictures": {}, "time": 1798759558.9305065, "seconds": 0.003788576000260946}');
INSERT INTO "trial_user_attributes" VALUES(15,4,'ending','{"state": "completed", "reason": null, "traceback": null, "time": 1798759558.9476588}');
INSERT INTO "trial_user_attributes" VALUES(16,5,'trial','{"number": 1, "uid": "e39d34ba047248b0857304145260d9c4", "params": {"x": 0.9, "y": 0.9, "seed": 1001}, "settings": {"steps": 20, "seed": 1001, "x": 0.9, "y": 0.9, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "none", "fault_at": 0, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.0, "ballast": 0, "data": null, "samples": 10}, "time": 1798759558.964523, "repeats": 0}');
INSERT INTO "trial_user_attributes" VALUES(17,5,'evaluation/10','{"step": 10, "value": 0.9500000000000001, "metrics": {"loss": 0.1, "score": 0.9500000000000001}, "checkpoint": "confirmation-1_step-10_be2eda9d", "pictures": {}, "time": 1798759558.990481, "seconds": 0.00016303500024150708}');
INSERT INTO "trial_user_attributes" VALUES(18,5,'evaluation/20','{"step": 20, "value": 0.9000000000000001, "metrics": {"loss": 0.05, "score": 0.9000000000000001}, "checkpoint": "confirmation-1_step-20_1dd96781", "pictures": {}, "time": 1798759559.0263393, "seconds": 0.00016567800003031152}');
INSERT INTO "trial_user_attributes" VALUES(19,5,'ending','{"state": "completed", "reason": null, "traceback": null, "time": 1798759559.0548337}');
INSERT INTO "trial_user_attributes" VALUES(20,6,'trial','{"number": 2, "uid": "636e808c3c384d00b05b6ed18fd38481", "params": {"x": 0.45876277303638235, "y": 0.5321347537849572, "seed": 2000}, "settings": {"steps": 20, "seed": 2000, "x": 0.45876277303638235, "y": 0.5321347537849572, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "none", "fault_at": 0, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.0, "ballast": 0, "data": null, "samples": 10}, "time": 1798759559.0765758, "repeats": 1}');
INSERT INTO "trial_user_attributes" VALUES(21,6,'evaluation/10','{"step": 10, "value": 0.22084471662428104, "metrics": {"loss": 0.1, "score": 0.22084471662428104}, "checkpoint": "confirmation-2_step-10_681dfc0d", "pictures": {}, "time": 1798759559.1000168, "seconds": 0.0034495669997340883}');
INSERT INTO "trial_user_attributes" VALUES(22,6,'evaluation/20','{"step": 20, "value": 0.17084471662428102, "metrics": {"loss": 0.05, "score": 0.17084471662428102}, "checkpoint": "confirmation-2_step-20_c56db93a", "pictures": {}, "time": 1798759559.1287928, "seconds": 0.00015137700029299594}');
INSERT INTO "trial_user_attributes" VALUES(23,6,'ending','{"state": "completed", "reason": null, "traceback": null, "time": 1798759559.1513073}');
INSERT INTO "trial_user_attributes" VALUES(24,7,'trial','{"number": 3, "uid": "4888f2e410f14113b724dd980012b77c", "params": {"x": 0.45876277303638235, "y": 0.5321347537849572, "seed": 2001}, "settings": {"steps": 20, "seed": 2001, "x": 0.45876277303638235, "y": 0.5321347537849572, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "none", "fault_at": 0, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.0, "ballast": 0, "data": null, "samples": 10}, "time": 1798759559.1740613, "repeats": 1}');
INSERT INTO "trial_user_attributes" VALUES(25,7,'evaluation/10','{"step": 10, "value": 0.22084471662428104, "metrics": {"loss": 0.1, "score": 0.22084471662428104}, "checkpoint": "confirmation-3_step-10_6372e650", "pictures": {}, "time": 1798759559.194508, "seconds": 0.0014157250002426736}');
INSERT INTO "trial_user_attributes" VALUES(26,7,'evaluation/20','{"step": 20, "value": 0.17084471662428102, "metrics": {"loss": 0.05, "score": 0.17084471662428102}, "checkpoint": "confirmation-3_step-20_32b2923a", "pictures": {}, "time": 1798759559.2321992, "seconds": 0.0019000820002474939}');
INSERT INTO "trial_user_attributes" VALUES(27,7,'ending','{"state": "completed", "reason": null, "traceback": null, "time": 1798759559.2478204}');
CREATE TABLE trial_values (
	trial_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	value FLOAT, 
	value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_value_id), 
	UNIQUE (trial_id, objective), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_values" VALUES(1,1,0,9.00000000000000133226e-01,'FINITE');
INSERT INTO "trial_values" VALUES(2,2,0,1.70844716624281023342e-01,'FINITE');
INSERT INTO "trial_values" VALUES(3,3,0,4.16030751934746922948e-01,'FINITE');
INSERT INTO "trial_values" VALUES(4,4,0,9.00000000000000133226e-01,'FINITE');
INSERT INTO "trial_values" VALUES(5,5,0,9.00000000000000133226e-01,'FINITE');
INSERT INTO "trial_values" VALUES(6,6,0,1.70844716624281023342e-01,'FINITE');
INSERT INTO "trial_values" VALUES(7,7,0,1.70844716624281023342e-01,'FINITE');
CREATE TABLE trials (
	trial_id INTEGER NOT NULL, 
	number INTEGER, 
	study_id INTEGER, 
	state VARCHAR(8) NOT NULL, 
	datetime_start DATETIME, 
	datetime_complete DATETIME, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2026-12-31 23:25:58.501896','2026-12-31 23:25:58.634963');
INSERT INTO "trials" VALUES(2,1,1,'COMPLETE','2026-12-31 23:25:58.672267','2026-12-31 23:25:58.767097');
INSERT INTO "trials" VALUES(3,2,1,'COMPLETE','2026-12-31 23:25:58.785757','2026-12-31 23:25:58.841663');
INSERT INTO "trials" VALUES(4,0,2,'COMPLETE','2026-12-31 23:25:58.865183','2026-12-31 23:25:58.953185');
INSERT INTO "trials" VALUES(5,1,2,'COMPLETE','2026-12-31 23:25:58.965406','2026-12-31 23:25:59.066579');
INSERT INTO "trials" VALUES(6,2,2,'COMPLETE','2026-12-31 23:25:59.077387','2026-12-31 23:25:59.166977');
INSERT INTO "trials" VALUES(7,3,2,'COMPLETE','2026-12-31 23:25:59.174966','2026-12-31 23:25:59.264067');
CREATE TABLE version_info (
	version_info_id INTEGER NOT NULL, 
	schema_version INTEGER, 
	library_version VARCHAR(256), 
	PRIMARY KEY (version_info_id), 
	CHECK (version_info_id=1)
);
INSERT INTO "version_info" VALUES(1,12,'5.1.0');
CREATE UNIQUE INDEX ix_studies_study_name ON studies (study_name);
CREATE INDEX ix_trials_study_id ON trials (study_id);
COMMIT;
