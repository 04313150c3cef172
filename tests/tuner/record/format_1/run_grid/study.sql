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
INSERT INTO "study_user_attributes" VALUES(1,1,'search','{"format": 1, "id": "9384bdb0", "spec": {"name": "toy", "trainer": "toy:SecretConfig", "trainer_path": null, "config": {"x": 0.9, "y": 0.9, "layers": 2, "optimiser": {"warmup": 7, "rate": 1.0}, "follows": 20.0, "fault": "none", "fault_at": 0, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.05, "ballast": 0, "data": null, "samples": 10, "pause": 0.0, "trace": null, "api_key": "made-up-1234", "login": null, "url": "https://db/x?token=made-up-5678", "service": {"accessToken": ""}, "headers": {}, "monkey": "baboon", "class_token": "learned", "label_key": "labels"}, "search": {"x": [0.2, 0.3], "seed": [6, 7]}, "include": [], "trials": 5, "steps": 1, "evaluate_every": 1, "sampler": "grid", "seed": 6, "asha": null, "confirm": {"finalists": 1, "seeds": 2, "also": {}}, "resources": {"cpus": 1.0, "gpus": 0.0}, "max_hours": null, "cpu_alternative": null}, "objective": {"name": "score", "mode": "min", "protocol": "https://db/x?token=made-up-5678"}, "checkpoints": null, "versions": {"python": "3.11.7", "gan-tuner": "0.1.0", "torch": "2.14.1", "torchvision": "0.29.1", "torch-fidelity": "0.4.0", "timm": "1.0.32", "numpy": "2.4.6", "ray": "2.61.0", "optuna": "5.1.0", "mlflow": "3.19.0"}}');
INSERT INTO "study_user_attributes" VALUES(2,1,'score/confirmation-0_step-1_623b35d2 {}','{"value": 1.9294470882566779, "protocol": "https://db/x?token=made-up-5678", "metrics": {"score": 1.9294470882566779}, "fresh_noise": true, "can_export": false, "error": null}');
INSERT INTO "study_user_attributes" VALUES(3,1,'score/confirmation-1_step-1_7d5b8d0c {}','{"value": 2.005440607502299, "protocol": "https://db/x?token=made-up-5678", "metrics": {"score": 2.005440607502299}, "fresh_noise": true, "can_export": false, "error": null}');
INSERT INTO "study_user_attributes" VALUES(4,1,'score/confirmation-2_step-1_2ad3d2c2 {}','{"value": 1.5110552559689672, "protocol": "https://db/x?token=made-up-5678", "metrics": {"score": 1.5110552559689672}, "fresh_noise": true, "can_export": false, "error": null}');
INSERT INTO "study_user_attributes" VALUES(5,1,'score/confirmation-3_step-1_16dbf0b8 {}','{"value": 1.516517900248638, "protocol": "https://db/x?token=made-up-5678", "metrics": {"score": 1.516517900248638}, "fresh_noise": true, "can_export": false, "error": null}');
INSERT INTO "study_user_attributes" VALUES(6,1,'score/confirmation-2_step-1_2ad3d2c2 test','{"value": null, "protocol": null, "metrics": {"held_out": 0.3}, "fresh_noise": false, "can_export": false, "error": null}');
INSERT INTO "study_user_attributes" VALUES(7,1,'hours','0.0018574413661109348');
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
INSERT INTO "trial_intermediate_values" VALUES(1,2,1,1.34735752783989659597e+00,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(2,3,1,1.32978248061355297515e+00,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(3,1,1,1.83603641327887157075e+00,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(4,4,1,1.43622371213462152184e+00,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(5,5,1,1.3133251541164161491e+00,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(6,6,1,1.86117892660430150897e+00,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(7,7,1,1.82309037506317039856e+00,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(8,8,1,1.33774077880447950228e+00,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(9,9,1,1.34524100858102557687e+00,'FINITE');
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
INSERT INTO "trial_params" VALUES(1,1,'seed',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [6, 7]}}');
INSERT INTO "trial_params" VALUES(2,2,'x',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.2, 0.3]}}');
INSERT INTO "trial_params" VALUES(3,2,'seed',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [6, 7]}}');
INSERT INTO "trial_params" VALUES(4,3,'x',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.2, 0.3]}}');
INSERT INTO "trial_params" VALUES(5,3,'seed',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [6, 7]}}');
INSERT INTO "trial_params" VALUES(6,4,'x',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.2, 0.3]}}');
INSERT INTO "trial_params" VALUES(7,4,'seed',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [6, 7]}}');
INSERT INTO "trial_params" VALUES(8,5,'x',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.2, 0.3]}}');
INSERT INTO "trial_params" VALUES(9,5,'seed',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [6, 7]}}');
INSERT INTO "trial_params" VALUES(10,8,'x',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.2, 0.3]}}');
INSERT INTO "trial_params" VALUES(11,9,'x',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.2, 0.3]}}');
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
INSERT INTO "trial_user_attributes" VALUES(1,1,'trial','{"number": 0, "uid": "522a068895ec43c490f07e3945a389e4", "params": {"x": 0.9, "seed": 6}, "settings": {"steps": 1, "seed": 6, "x": 0.9, "y": 0.9, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "none", "fault_at": 0, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.05, "ballast": 0, "data": null, "samples": 10, "api_key": "made-up-1234", "login": null, "url": "https://db/x?token=made-up-5678", "service.accessToken": "", "headers": {}, "monkey": "baboon", "class_token": "learned", "label_key": "labels"}, "time": 1798888956.4436698, "repeats": null}');
INSERT INTO "trial_user_attributes" VALUES(2,2,'trial','{"number": 1, "uid": "7b7b513a4abe46b39a0fcfa4eeb3a1aa", "params": {"x": 0.2, "seed": 6}, "settings": {"steps": 1, "seed": 6, "x": 0.2, "y": 0.9, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "none", "fault_at": 0, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.05, "ballast": 0, "data": null, "samples": 10, "api_key": "made-up-1234", "login": null, "url": "https://db/x?token=made-up-5678", "service.accessToken": "", "headers": {}, "monkey": "baboon", "class_token": "learned", "label_key": "labels"}, "time": 1798888956.5291753, "repeats": null}');
INSERT INTO "trial_user_attributes" VALUES(3,2,'evaluation/1','{"step": 1, "value": 1.3473575278398966, "metrics": {"loss": 1.0, "score": 1.3473575278398966}, "checkpoint": "trial-1_step-1_ed57cced", "pictures": {}, "time": 1798888959.4591126, "seconds": 0.0011850190021505114}');
INSERT INTO "trial_user_attributes" VALUES(4,2,'ending','{"state": "completed", "reason": null, "traceback": null, "time": 1798888959.48314}');
INSERT INTO "trial_user_attributes" VALUES(5,3,'trial','{"number": 2, "uid": "e1e564ca9f7946ff8a52f66d0dd03016", "params": {"x": 0.2, "seed": 7}, "settings": {"steps": 1, "seed": 7, "x": 0.2, "y": 0.9, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "none", "fault_at": 0, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.05, "ballast": 0, "data": null, "samples": 10, "api_key": "made-up-1234", "login": null, "url": "https://db/x?token=made-up-5678", "service.accessToken": "", "headers": {}, "monkey": "baboon", "class_token": "learned", "label_key": "labels"}, "time": 1798888959.5009055, "repeats": null}');
INSERT INTO "trial_user_attributes" VALUES(6,3,'evaluation/1','{"step": 1, "value": 1.329782480613553, "metrics": {"loss": 1.0, "score": 1.329782480613553}, "checkpoint": "trial-2_step-1_d2fafe59", "pictures": {}, "time": 1798888959.5398262, "seconds": 0.0022448789968620986}');
INSERT INTO "trial_user_attributes" VALUES(7,3,'ending','{"state": "completed", "reason": null, "traceback": null, "time": 1798888959.5508482}');
INSERT INTO "trial_user_attributes" VALUES(8,4,'trial','{"number": 3, "uid": "6c54f27be4c64813aae332f5395b225b", "params": {"x": 0.3, "seed": 6}, "settings": {"steps": 1, "seed": 6, "x": 0.3, "y": 0.9, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "none", "fault_at": 0, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.05, "ballast": 0, "data": null, "samples": 10, "api_key": "made-up-1234", "login": null, "url": "https://db/x?token=made-up-5678", "service.accessToken": "", "headers": {}, "monkey": "baboon", "class_token": "learned", "label_key": "labels"}, "time": 1798888959.5678878, "repeats": null}');
INSERT INTO "trial_user_attributes" VALUES(9,1,'evaluation/1','{"step": 1, "value": 1.8360364132788716, "metrics": {"loss": 1.0, "score": 1.8360364132788716}, "checkpoint": "trial-0_step-1_59f3879e", "pictures": {}, "time": 1798888959.548919, "seconds": 0.001466238001739839}');
INSERT INTO "trial_user_attributes" VALUES(10,1,'ending','{"state": "completed", "reason": null, "traceback": null, "time": 1798888959.6004243}');
INSERT INTO "trial_user_attributes" VALUES(11,5,'trial','{"number": 4, "uid": "46205dbb1a4b4fd79318433bf4995bcb", "params": {"x": 0.3, "seed": 7}, "settings": {"steps": 1, "seed": 7, "x": 0.3, "y": 0.9, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "none", "fault_at": 0, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.05, "ballast": 0, "data": null, "samples": 10, "api_key": "made-up-1234", "login": null, "url": "https://db/x?token=made-up-5678", "service.accessToken": "", "headers": {}, "monkey": "baboon", "class_token": "learned", "label_key": "labels"}, "time": 1798888959.6097016, "repeats": null}');
INSERT INTO "trial_user_attributes" VALUES(12,4,'evaluation/1','{"step": 1, "value": 1.4362237121346215, "metrics": {"loss": 1.0, "score": 1.4362237121346215}, "checkpoint": "trial-3_step-1_b275a624", "pictures": {}, "time": 1798888959.6343277, "seconds": 0.00032473499959451146}');
INSERT INTO "trial_user_attributes" VALUES(13,4,'ending','{"state": "completed", "reason": null, "traceback": null, "time": 1798888959.651807}');
INSERT INTO "trial_user_attributes" VALUES(14,6,'trial','{"number": 0, "uid": "2a08e1c7043440ca96f08125f0e6ab02", "params": {"x": 0.9, "seed": 1006}, "settings": {"steps": 1, "seed": 1006, "x": 0.9, "y": 0.9, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "none", "fault_at": 0, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.05, "ballast": 0, "data": null, "samples": 10, "api_key": "made-up-1234", "login": null, "url": "https://db/x?token=made-up-5678", "service.accessToken": "", "headers": {}, "monkey": "baboon", "class_token": "learned", "label_key": "labels"}, "time": 1798888959.6715934, "repeats": 0}');
INSERT INTO "trial_user_attributes" VALUES(15,5,'evaluation/1','{"step": 1, "value": 1.3133251541164161, "metrics": {"loss": 1.0, "score": 1.3133251541164161}, "checkpoint": "trial-4_step-1_821740fc", "pictures": {}, "time": 1798888959.6441393, "seconds": 0.00036272099896450527}');
INSERT INTO "trial_user_attributes" VALUES(16,5,'ending','{"state": "completed", "reason": null, "traceback": null, "time": 1798888960.0051444}');
INSERT INTO "trial_user_attributes" VALUES(17,7,'trial','{"number": 1, "uid": "580742bbdbce4be6b25ba10ae1c068d8", "params": {"x": 0.9, "seed": 1007}, "settings": {"steps": 1, "seed": 1007, "x": 0.9, "y": 0.9, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "none", "fault_at": 0, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.05, "ballast": 0, "data": null, "samples": 10, "api_key": "made-up-1234", "login": null, "url": "https://db/x?token=made-up-5678", "service.accessToken": "", "headers": {}, "monkey": "baboon", "class_token": "learned", "label_key": "labels"}, "time": 1798888960.0204055, "repeats": 0}');
INSERT INTO "trial_user_attributes" VALUES(18,6,'evaluation/1','{"step": 1, "value": 1.8611789266043015, "metrics": {"loss": 1.0, "score": 1.8611789266043015}, "checkpoint": "confirmation-0_step-1_623b35d2", "pictures": {}, "time": 1798888960.0518577, "seconds": 0.00023721400066278875}');
INSERT INTO "trial_user_attributes" VALUES(19,6,'ending','{"state": "completed", "reason": null, "traceback": null, "time": 1798888960.066796}');
INSERT INTO "trial_user_attributes" VALUES(20,8,'trial','{"number": 2, "uid": "8f5bfac1a6254b49b2e35e93c149605b", "params": {"x": 0.3, "seed": 5006}, "settings": {"steps": 1, "seed": 5006, "x": 0.3, "y": 0.9, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "none", "fault_at": 0, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.05, "ballast": 0, "data": null, "samples": 10, "api_key": "made-up-1234", "login": null, "url": "https://db/x?token=made-up-5678", "service.accessToken": "", "headers": {}, "monkey": "baboon", "class_token": "learned", "label_key": "labels"}, "time": 1798888960.0805051, "repeats": 4}');
INSERT INTO "trial_user_attributes" VALUES(21,7,'evaluation/1','{"step": 1, "value": 1.8230903750631704, "metrics": {"loss": 1.0, "score": 1.8230903750631704}, "checkpoint": "confirmation-1_step-1_7d5b8d0c", "pictures": {}, "time": 1798888960.054027, "seconds": 0.0001798289995349478}');
INSERT INTO "trial_user_attributes" VALUES(22,7,'ending','{"state": "completed", "reason": null, "traceback": null, "time": 1798888960.1103892}');
INSERT INTO "trial_user_attributes" VALUES(23,9,'trial','{"number": 3, "uid": "7482191984a3443d868ee12612277de2", "params": {"x": 0.3, "seed": 5007}, "settings": {"steps": 1, "seed": 5007, "x": 0.3, "y": 0.9, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "none", "fault_at": 0, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.05, "ballast": 0, "data": null, "samples": 10, "api_key": "made-up-1234", "login": null, "url": "https://db/x?token=made-up-5678", "service.accessToken": "", "headers": {}, "monkey": "baboon", "class_token": "learned", "label_key": "labels"}, "time": 1798888960.1250658, "repeats": 4}');
INSERT INTO "trial_user_attributes" VALUES(24,8,'evaluation/1','{"step": 1, "value": 1.3377407788044795, "metrics": {"loss": 1.0, "score": 1.3377407788044795}, "checkpoint": "confirmation-2_step-1_2ad3d2c2", "pictures": {}, "time": 1798888960.1675532, "seconds": 0.00044363200140651315}');
INSERT INTO "trial_user_attributes" VALUES(25,8,'ending','{"state": "completed", "reason": null, "traceback": null, "time": 1798888960.191225}');
INSERT INTO "trial_user_attributes" VALUES(26,9,'evaluation/1','{"step": 1, "value": 1.3452410085810256, "metrics": {"loss": 1.0, "score": 1.3452410085810256}, "checkpoint": "confirmation-3_step-1_16dbf0b8", "pictures": {}, "time": 1798888960.1686547, "seconds": 0.000180429000465665}');
INSERT INTO "trial_user_attributes" VALUES(27,9,'ending','{"state": "completed", "reason": null, "traceback": null, "time": 1798888960.2305894}');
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
INSERT INTO "trial_values" VALUES(1,2,0,1.34735752783989659597e+00,'FINITE');
INSERT INTO "trial_values" VALUES(2,3,0,1.32978248061355297515e+00,'FINITE');
INSERT INTO "trial_values" VALUES(3,1,0,1.83603641327887157075e+00,'FINITE');
INSERT INTO "trial_values" VALUES(4,4,0,1.43622371213462152184e+00,'FINITE');
INSERT INTO "trial_values" VALUES(5,5,0,1.3133251541164161491e+00,'FINITE');
INSERT INTO "trial_values" VALUES(6,6,0,1.86117892660430150897e+00,'FINITE');
INSERT INTO "trial_values" VALUES(7,7,0,1.82309037506317039856e+00,'FINITE');
INSERT INTO "trial_values" VALUES(8,8,0,1.33774077880447950228e+00,'FINITE');
INSERT INTO "trial_values" VALUES(9,9,0,1.34524100858102557687e+00,'FINITE');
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
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2027-01-02 11:22:36.467019','2027-01-02 11:22:39.605644');
INSERT INTO "trials" VALUES(2,1,1,'COMPLETE','2027-01-02 11:22:36.538755','2027-01-02 11:22:39.491732');
INSERT INTO "trials" VALUES(3,2,1,'COMPLETE','2027-01-02 11:22:39.502496','2027-01-02 11:22:39.562284');
INSERT INTO "trials" VALUES(4,3,1,'COMPLETE','2027-01-02 11:22:39.569382','2027-01-02 11:22:39.658406');
INSERT INTO "trials" VALUES(5,4,1,'COMPLETE','2027-01-02 11:22:39.611016','2027-01-02 11:22:40.013436');
INSERT INTO "trials" VALUES(6,0,2,'COMPLETE','2027-01-02 11:22:39.676887','2027-01-02 11:22:40.072405');
INSERT INTO "trials" VALUES(7,1,2,'COMPLETE','2027-01-02 11:22:40.022713','2027-01-02 11:22:40.117642');
INSERT INTO "trials" VALUES(8,2,2,'COMPLETE','2027-01-02 11:22:40.081807','2027-01-02 11:22:40.199288');
INSERT INTO "trials" VALUES(9,3,2,'COMPLETE','2027-01-02 11:22:40.131272','2027-01-02 11:22:40.238217');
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
