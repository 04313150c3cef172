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
INSERT INTO "study_user_attributes" VALUES(1,1,'search','{"format": 1, "id": "e88e1327", "spec": {"name": "toy", "trainer": "toy:ToyConfig", "trainer_path": null, "config": {"x": 0.9, "y": 0.9, "layers": 2, "optimiser": {"warmup": 7, "rate": 1.0}, "follows": 20.0, "fault": "none", "fault_at": 10, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.0, "ballast": 0, "data": null, "samples": 10, "pause": 0.7, "trace": null}, "search": {"x": {"low": 0.0, "high": 1.0, "log": false}}, "include": [{"x": 0.3, "fault": "raise"}, {"x": 0.25}], "trials": 4, "steps": 60, "evaluate_every": 10, "sampler": "tpe", "seed": 0, "asha": null, "confirm": null, "resources": {"cpus": 1.0, "gpus": 0.0}, "max_hours": null, "cpu_alternative": null}, "objective": {"name": "score", "mode": "min", "protocol": "10 samples"}, "checkpoints": null, "versions": {"python": "3.11.7", "gan-tuner": "0.1.0", "torch": "2.14.1", "torchvision": "0.29.1", "torch-fidelity": "0.4.0", "timm": "1.0.32", "numpy": "2.4.6", "ray": "2.61.0", "optuna": "5.1.0", "mlflow": "3.19.0"}}');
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
INSERT INTO "trial_intermediate_values" VALUES(1,2,10,4.70000000000000084376e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(2,1,10,9.50000000000000066613e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(3,1,20,9.00000000000000133226e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(4,3,10,4.62500000000000133226e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(5,1,30,8.83333333333333414749e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(6,3,20,4.12500000000000088817e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(7,1,40,8.75000000000000111022e-01,'FINITE');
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
INSERT INTO "trial_params" VALUES(2,2,'x',0.3,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(3,3,'x',0.25,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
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
INSERT INTO "trial_user_attributes" VALUES(1,1,'trial','{"number": 0, "uid": "cab58b7424654f26a2fe1c4aeb39c18d", "params": {"x": 0.9}, "settings": {"steps": 60, "seed": 0, "x": 0.9, "y": 0.9, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "none", "fault_at": 10, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.0, "ballast": 0, "data": null, "samples": 10}, "time": 1798878045.988968, "repeats": null}');
INSERT INTO "trial_user_attributes" VALUES(2,2,'trial','{"number": 1, "uid": "76e9e7bc4e23436596331be50596fc21", "params": {"x": 0.3, "fault": "raise"}, "settings": {"steps": 60, "seed": 0, "x": 0.3, "y": 0.9, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "raise", "fault_at": 10, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.0, "ballast": 0, "data": null, "samples": 10}, "time": 1798878046.054412, "repeats": null}');
INSERT INTO "trial_user_attributes" VALUES(3,2,'evaluation/10','{"step": 10, "value": 0.4700000000000001, "metrics": {"loss": 0.1, "score": 0.4700000000000001}, "checkpoint": "trial-1_step-10_d66f717e", "pictures": {}, "time": 1798878050.086493, "seconds": 0.7004747549999593}');
INSERT INTO "trial_user_attributes" VALUES(4,1,'evaluation/10','{"step": 10, "value": 0.9500000000000001, "metrics": {"loss": 0.1, "score": 0.9500000000000001}, "checkpoint": "trial-0_step-10_44493f2b", "pictures": {}, "time": 1798878050.1396236, "seconds": 0.7004137849999097}');
INSERT INTO "trial_user_attributes" VALUES(5,2,'ending','{"state": "failed", "reason": "RuntimeError: boom", "traceback": "Traceback (most recent call last):\n  File \"tuner/search/worker.py\", line 99, in advance\n    return self._interval(config, trainer) if self._job.action == \"train\" else self._score(config, trainer)\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"tuner/search/worker.py\", line 133, in _interval\n    losses = _numbers(trainer.train(steps), \"train\")\n                      ^^^^^^^^^^^^^^^^^^^^\n  File \"toy.py\", line 85, in train\n    raise RuntimeError(config.message)\nRuntimeError: boom\n", "time": 1798878050.8066204}');
INSERT INTO "trial_user_attributes" VALUES(6,3,'trial','{"number": 2, "uid": "e64f85729d644ecdb024336b64b0ee06", "params": {"x": 0.25}, "settings": {"steps": 60, "seed": 0, "x": 0.25, "y": 0.9, "layers": 2, "optimiser.rate": 1.0, "optimiser.warmup": 7, "follows": 20.0, "fault": "none", "fault_at": 10, "diverge_above": 100.0, "message": "boom", "mode": "min", "noise": 0.0, "ballast": 0, "data": null, "samples": 10}, "time": 1798878050.8202755, "repeats": null}');
INSERT INTO "trial_user_attributes" VALUES(7,1,'evaluation/20','{"step": 20, "value": 0.9000000000000001, "metrics": {"loss": 0.05, "score": 0.9000000000000001}, "checkpoint": "trial-0_step-20_963291d6", "pictures": {}, "time": 1798878050.8559837, "seconds": 0.7005774259996542}');
INSERT INTO "trial_user_attributes" VALUES(8,3,'evaluation/10','{"step": 10, "value": 0.46250000000000013, "metrics": {"loss": 0.1, "score": 0.46250000000000013}, "checkpoint": "trial-2_step-10_37a98b98", "pictures": {}, "time": 1798878051.5477095, "seconds": 0.7003665800002636}');
INSERT INTO "trial_user_attributes" VALUES(9,1,'evaluation/30','{"step": 30, "value": 0.8833333333333334, "metrics": {"loss": 0.03333333333333333, "score": 0.8833333333333334}, "checkpoint": "trial-0_step-30_04eca256", "pictures": {}, "time": 1798878051.5743816, "seconds": 0.7004176259997621}');
INSERT INTO "trial_user_attributes" VALUES(10,3,'evaluation/20','{"step": 20, "value": 0.4125000000000001, "metrics": {"loss": 0.05, "score": 0.4125000000000001}, "checkpoint": "trial-2_step-20_2910b3de", "pictures": {}, "time": 1798878052.2621207, "seconds": 0.700632616000803}');
INSERT INTO "trial_user_attributes" VALUES(11,1,'evaluation/40','{"step": 40, "value": 0.8750000000000001, "metrics": {"loss": 0.025, "score": 0.8750000000000001}, "checkpoint": "trial-0_step-40_c58d9dec", "pictures": {}, "time": 1798878052.2916417, "seconds": 0.7004976150001312}');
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
INSERT INTO "trial_values" VALUES(1,2,0,NULL,'INF_POS');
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
INSERT INTO "trials" VALUES(1,0,1,'RUNNING','2027-01-02 08:20:45.993886',NULL);
INSERT INTO "trials" VALUES(2,1,1,'COMPLETE','2027-01-02 08:20:46.056089','2027-01-02 08:20:50.813857');
INSERT INTO "trials" VALUES(3,2,1,'RUNNING','2027-01-02 08:20:50.821595',NULL);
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
